#include "packager/check/test_vectors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/model_limits.h"
#include "formats/data/npy.h"
#include "formats/package/test_vector.h"
#include "formats/tensor/compare.h"
#include "packager/eval/cost.h"
#include "packager/eval/interpreter.h"
#include "packager/ir/function.h"

namespace mlpk::check {
namespace {

constexpr int64_t kMaxStoredElements = 4096;
constexpr int kCallsWithState = 3;

// How to make inputs up. Nothing says which values a model takes, so these are tried in turn until the
// interpreter accepts one and gives finite results. Wide integers are mostly indices, masks and counts.
struct Recipe {
  int64_t batch;  // for a free dimension that comes first in an input
  int64_t size;   // for the others
  double float_low;
  double integer_low;
  double integer_high;
};
constexpr int64_t kLargest = INT64_MAX;
constexpr auto kRecipes = std::to_array<Recipe>({
    {2, 19, -1, 0, 1},
    {2, 19, 0.25, 1, 1},
    {1, 64, 0.25, 0, 0},
    {1, kLargest, 0.25, 1, 1},
});

// Rounding to a coarse grid turns a difference in the last bit of a sum into a whole step of that grid.
manifest::Tolerance tolerance_for(const ir::Graph& graph) {
  manifest::Tolerance tolerance;
  ir::walk(graph.body, [&](const ir::Node& node) {
    if (const auto* call = node.as<ir::Call>()) {
      const manifest::Tolerance inner = tolerance_for(*call->callee->graph);
      if (inner.relative > tolerance.relative) tolerance = inner;
    }
    for (const ir::Type& type : node.types) {
      if (!is_float(type.dtype) && !node.is<ir::Quantize>()) continue;
      double relative = 1e-3;
      if (node.is<ir::Cast>() && is_storage_only(type.dtype)) {
        relative = type.dtype == DType::F16 ? 1e-2 : 5e-2;
      }
      if (node.is<ir::Quantize>() || is(node.result(), ir::Fn::Round)) relative = 5e-2;
      tolerance = {.absolute = 1e-7, .relative = std::max(tolerance.relative, relative)};
    }
  });
  return tolerance;
}

Extents shape_at(const ir::Type& type, const Extents& values) {
  return mapped<int64_t>(type.shape, [&](const ir::Dim& dim) { return dim.evaluate(values); });
}

// The interpreter, with the state that an instance would keep.
class Instance {
 public:
  explicit Instance(const ir::Graph& graph, eval::Resources* resources = nullptr)
      : graph_(graph), signature_(graph.signature), resources_(resources) {}

  std::vector<Tensor> call(const std::vector<Tensor>& given) {
    const std::vector<int> positions = public_inputs(signature_);
    if (inputs_.empty()) start(given);
    for (size_t i = 0; i < positions.size(); ++i) inputs_[positions[i]] = given[i];
    const std::vector<Tensor> all = eval::run(graph_, inputs_, {}, resources_);
    last_inputs_ = inputs_;
    for (const ir::State& state : signature_.states) inputs_[state.input] = all[state.output];

    return mapped<Tensor>(public_outputs(signature_), [&](const int position) { return all[position]; });
  }

  const std::vector<Tensor>& last_inputs() const { return last_inputs_; }

 private:
  void start(const std::vector<Tensor>& given) {
    Extents values = mapped<int64_t>(signature_.symbols, &ir::Symbol::min);
    auto tensor = given.begin();
    for (const int position : public_inputs(signature_)) {
      const ir::Shape& shape = signature_.inputs[position].type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (const auto symbol = shape[axis].as_symbol()) values[symbol->id] = tensor->shape()[axis];
      }
      ++tensor;
    }
    inputs_.resize(signature_.inputs.size());
    for (const ir::State& state : signature_.states) {
      const ir::Type& type = signature_.inputs[state.input].type;
      inputs_[state.input] = Tensor::zeros(type.dtype, shape_at(type, values));
    }
  }

  const ir::Graph& graph_;
  const ir::Signature& signature_;
  eval::Resources* resources_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> last_inputs_;
};

// A stride with no factor in common with the size reaches every row, column and channel.
int64_t stride_for(const Tensor& tensor) {
  if (tensor.size() <= kMaxStoredElements) return 1;
  int64_t stride = ceil_div(tensor.size(), kMaxStoredElements);
  while (std::gcd(stride, tensor.size()) != 1) ++stride;
  return stride;
}

// A size that depends on the data may have changed too, which counts as all wrong.
OutputError error_of(const Tensor& found, const Tensor& expected) {
  if (found.shape() != expected.shape()) return {{}, 1, 1};
  const double scale = scale_of(expected);
  double squares = 0;
  double wanted = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const double x = expected.as_double(i);
    if (!(std::fabs(x) <= scale)) continue;
    squares += std::pow(found.as_double(i) - x, 2);
    wanted += x * x;
  }
  const double largest = compare_elements(found, expected, {}).largest;
  return {{}, largest == 0 ? 0 : largest / scale, squares == 0 ? 0 : std::sqrt(squares / wanted)};
}

class Recorder {
 public:
  Recorder(std::string folder, manifest::TestVector common)
      : folder_(std::move(folder)), common_(std::move(common)) {}

  // An input without a seed is stored.
  void add(std::vector<manifest::TestInput> seeds, const std::vector<Tensor>& inputs,
           const std::vector<Tensor>& outputs) {
    manifest::TestVector vector = common_;
    vector.keeps_state = common_.keeps_state && !result_.vectors.empty();
    vector.inputs = std::move(seeds);
    for (size_t i = vector.inputs.size(); i < inputs.size(); ++i) {
      vector.inputs.push_back({.path = store("input", i, inputs[i]), .shape = inputs[i].shape()});
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int64_t stride = vector.origin == manifest::VectorOrigin::User ? 1 : stride_for(outputs[i]);
      vector.outputs.push_back({.path = store("output", i, every_nth(outputs[i], stride)),
                                .shape = outputs[i].shape(),
                                .stride = stride});
    }
    result_.vectors.push_back(std::move(vector));
  }

  void add_errors(const ir::Signature& signature, const std::vector<Tensor>& found,
                  const std::vector<Tensor>& expected) {
    const std::vector<int> positions = public_outputs(signature);
    result_.errors.resize(found.size());
    for (size_t i = 0; i < found.size(); ++i) {
      const OutputError own = error_of(found[i], expected[i]);
      OutputError& worst = result_.errors[i];
      worst = {signature.outputs[positions[i]].name, std::max(worst.largest, own.largest),
               std::max(worst.root_mean_square, own.root_mean_square)};
    }
  }

  void add_call(const Instance& instance) { result_.calls.push_back(instance.last_inputs()); }

  const TestVectors& result() const { return result_; }

 private:
  std::string store(std::string_view side, size_t index, const Tensor& tensor) {
    std::string path = fmt::format("{}/{}/{}_{}.npy", folder_, result_.vectors.size(), side, index);
    result_.files.emplace_back(path, write_npy(tensor));
    return path;
  }

  std::string folder_;
  manifest::TestVector common_;
  TestVectors result_;
};

std::vector<manifest::TestInput> seeds_for(const ir::Signature& signature, const Recipe& recipe, int call) {
  std::vector<int64_t> values;
  for (const ir::Symbol& symbol : signature.symbols)
    values.push_back(std::clamp(recipe.size, symbol.min, symbol.max));
  for (const ir::Port& port : signature.inputs) {
    const auto first = port.type.rank() > 1 ? port.type.shape[0].as_symbol() : std::nullopt;
    if (first) values[first->id] = std::clamp(recipe.batch, first->min, first->max);
  }

  std::vector<manifest::TestInput> seeds;
  for (const int position : public_inputs(signature)) {
    const ir::Type& type = signature.inputs[position].type;
    manifest::TestInput input{.shape = shape_at(type, values),
                              .seed = 1 + position + call * std::ssize(signature.inputs),
                              .low = recipe.integer_low,
                              .high = recipe.integer_high};
    if (is_float(type.dtype)) {
      input.low = recipe.float_low;
      input.high = 1;
    } else if (byte_size(type.dtype) == 1 && recipe.integer_low < recipe.integer_high) {
      input.low = static_cast<double>(min_value(type.dtype));
      input.high = static_cast<double>(max_value(type.dtype));
    }
    seeds.push_back(std::move(input));
  }
  return seeds;
}

bool has_nan(const Tensor& tensor) {
  for (int64_t i = 0; is_float(tensor.dtype()) && i < tensor.size(); ++i) {
    if (std::isnan(tensor.as_double(i))) return true;
  }
  return false;
}

// Before they are made. State starts as zeros, which take no memory until the interpreter has counted them.
void pay_for_inputs(const ir::Signature& signature, const std::vector<manifest::TestInput>& seeds,
                    eval::Resources& resources) {
  const std::vector<int> positions = public_inputs(signature);
  double bytes = 0;
  for (size_t i = 0; i < seeds.size(); ++i) {
    const auto count = static_cast<double>(element_count(seeds[i].shape));
    bytes += count * static_cast<double>(byte_size(signature.inputs[positions[i]].type.dtype));
    resources.bytes.require(bytes);
    resources.steps.spend(count * eval::kElementSteps);
  }
}

TestVectors seeded_vectors(const ir::Graph& graph, const ir::Graph* original, const Recorder& empty,
                           int64_t model_bytes) {
  eval::Resources resources = {{model_limits::kVectorSteps, model_bytes, "interpreting a call"},
                               {model_limits::kVectorBytes, model_bytes, "interpreting a call"}};
  const ir::Signature& signature = graph.signature;
  const std::vector<int> positions = public_inputs(signature);
  std::optional<std::string> first_failure;
  for (const Recipe& recipe : kRecipes) {
    Recorder recorder = empty;
    Instance instance(graph, &resources);
    Instance reference(original != nullptr ? *original : graph);
    try {
      for (int call = 0; call < (signature.states.empty() ? 1 : kCallsWithState); ++call) {
        const std::vector<manifest::TestInput> seeds = seeds_for(signature, recipe, call);
        pay_for_inputs(signature, seeds, resources);
        std::vector<Tensor> inputs;
        for (size_t i = 0; i < seeds.size(); ++i) {
          inputs.push_back(seeded_tensor(signature.inputs[positions[i]].type.dtype, seeds[i]));
        }
        const std::vector<Tensor> outputs = instance.call(inputs);
        if (std::ranges::any_of(outputs, has_nan)) fail("an output is not a number");
        if (original != nullptr) recorder.add_errors(signature, outputs, reference.call(inputs));
        recorder.add(seeds, inputs, outputs);
        recorder.add_call(instance);
      }
    } catch (const Error& error) {
      if (!first_failure) first_failure = error.what();
    }
    // A later call may fail because state has grown to its bound. The earlier ones still stand.
    if (!recorder.result().vectors.empty()) return recorder.result();
  }
  return {.why_none = first_failure};
}

TestVectors user_vectors(const ir::Graph& graph, const ir::Graph* original,
                         const std::vector<Example>& examples, Recorder recorder) {
  const auto is_complete = [](const Example& example) {
    return std::ranges::all_of(example.outputs, [](const auto& output) { return output.has_value(); });
  };
  const bool interpret = !std::ranges::all_of(examples, is_complete);
  Instance instance(graph);
  Instance reference(original != nullptr ? *original : graph);
  for (const Example& example : examples) {
    std::vector<Tensor> outputs(example.outputs.size());
    std::vector<Tensor> narrowed;
    try {
      if (interpret) outputs = (original != nullptr ? reference : instance).call(example.inputs);
      if (original != nullptr) narrowed = instance.call(example.inputs);
    } catch (const Error& error) {
      fail("the model refuses test vector {}: {}", recorder.result().vectors.size() + 1, error.what());
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = example.outputs[i].value_or(outputs[i]);
    if (original != nullptr) recorder.add_errors(graph.signature, narrowed, outputs);
    recorder.add({}, example.inputs, original != nullptr ? narrowed : outputs);
    if (interpret || original != nullptr) recorder.add_call(instance);
  }
  return recorder.result();
}

}  // namespace

TestVectors make_test_vectors(const std::string& function, const ir::Graph& graph,
                              const std::vector<Example>& examples, const std::string& folder,
                              std::optional<double> relative_tolerance, int64_t model_bytes,
                              const ir::Graph* original) {
  manifest::TestVector common{
      .function = function,
      .tolerance = tolerance_for(graph),
      .origin = examples.empty() ? manifest::VectorOrigin::Seeded : manifest::VectorOrigin::User,
      .keeps_state = !graph.signature.states.empty()};
  if (relative_tolerance) common.tolerance = {.relative = *relative_tolerance};
  const Recorder recorder(folder, common);
  return examples.empty() ? seeded_vectors(graph, original, recorder, model_bytes)
                          : user_vectors(graph, original, examples, recorder);
}

}  // namespace mlpk::check
