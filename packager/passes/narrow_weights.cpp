// Weights are narrowed with no data. Each output channel, and each row of a table, gets scales of its own, so
// a table that is also a product's weights is narrowed the same way for both, and stays one constant.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "formats/base/checked.h"
#include "packager/eval/interpreter.h"
#include "packager/eval/known.h"
#include "packager/ir/operands.h"
#include "packager/passes/narrowing.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

constexpr int64_t kShortestRow = 16;

struct Narrowed {
  Tensor stored;  // [rows, depth]; empty if the weights must stay as they are
  Tensor scales;
  int64_t block = 0;
};

float nearest_step(float steps, float low, float high) {
  constexpr float kRounder = 0x1.8p23F;
  return std::clamp(steps, low, high) + kRounder - kRounder;
}

// The weight of the largest magnitude goes to about -8, the end that has one step more. A scale is a
// bfloat16, and of a few near that one the best is kept.
float scale_of_nibbles(std::span<const float> block) {
  const float extreme = std::ranges::max(block, {}, [](float x) { return std::fabs(x); });
  std::pair<float, float> best = {HUGE_VALF, 0};
  for (const float steps : {8.0F, 7.5F, 8.5F, 9.0F}) {
    const auto scale = std::bit_cast<float>(std::bit_cast<uint32_t>(extreme / -steps) & 0xffff0000U);
    if (!std::isnormal(scale)) continue;
    float error = 0;
    for (const float x : block) {
      const float rest = x / scale - nearest_step(x / scale, -8, 7);
      error += rest * rest / (steps * steps);
    }
    if (error < best.first) best = {error, scale};
  }
  return best.second;
}

float scale_of_bytes(std::span<const float> row) {
  const float scale = std::fabs(std::ranges::max(row, {}, [](float x) { return std::fabs(x); })) / 127;
  return std::isnormal(scale) ? scale : 0;
}

Narrowed to_integers(const Tensor& matrix, DType format, int64_t block) {
  const int64_t depth = matrix.shape()[1];
  const int64_t blocks = ceil_div(depth, block);
  const auto high = static_cast<float>(max_value(format));
  Narrowed result{Tensor::zeros(format, matrix.shape()),
                  Tensor::zeros(DType::F32, {matrix.shape()[0], blocks}), block};
  for (int64_t i = 0; i < result.scales.size(); ++i) {
    const int64_t first = i / blocks * depth + i % blocks * block;
    const std::span weights(matrix.data<float>() + first, std::min(block, depth - i % blocks * block));
    const float scale = format == DType::I4 ? scale_of_nibbles(weights) : scale_of_bytes(weights);
    result.scales.mutable_data<float>()[i] = scale;
    if (scale == 0) continue;
    std::ranges::transform(weights, result.stored.mutable_data<int8_t>() + first, [&](float x) {
      return static_cast<int8_t>(nearest_step(x / scale, -high - 1, high));
    });
  }
  return result;
}

Narrowed narrowed(const Tensor& matrix, DType format, int64_t channels) {
  const float limit = format == DType::F16 ? 65504 : 3e38F;
  if (!std::ranges::all_of(std::span(matrix.data<float>(), matrix.size()),
                           [&](float x) { return std::fabs(x) <= limit; }))
    return {};
  const int64_t depth = matrix.shape()[1];
  if (is_float(format))
    return {eval::evaluate(
        {.op = ir::Cast{}, .inputs = {Value()}, .types = {{format, ir::to_shape(matrix.shape())}}},
        {&matrix, 1})[0]};
  const int64_t block = format == DType::I4 ? block_of_nibbles(depth, channels) : 0;
  return block > 0 ? to_integers(matrix, format, block) : to_integers(matrix, DType::I8, depth);
}

// Models are trained or published in 16 bits, and then exported in 32.
Narrowed without_loss(const Tensor& matrix) {
  const std::span weights(matrix.data<float>(), matrix.size());
  const auto fit = [&](uint32_t unused_bits) {
    return std::ranges::all_of(weights,
                               [&](float x) { return (std::bit_cast<uint32_t>(x) & unused_bits) == 0; });
  };
  if (fit(0xffff)) return narrowed(matrix, DType::BF16, 0);
  // The least step of an f16 is 2^-24.
  const auto is_on_a_step = [](float x) { return x * 0x1p24F == std::trunc(x * 0x1p24F); };
  return fit(0x1fff) && std::ranges::all_of(weights, is_on_a_step) ? narrowed(matrix, DType::F16, 0)
                                                                   : Narrowed();
}

Value unscaled(Value x) {
  x = behind_views(x);
  return is(x, ir::Fn::Mul) && behind_views(x.input(1)).is<ir::Constant>() ? behind_views(x.input(0)) : x;
}

class Narrower {
 public:
  // Without a format, only what loses nothing.
  Narrower(const ir::Graph& graph, const Options& options, std::optional<DType> format, int64_t& changed)
      : known_(options.model_bytes), format_(format), changed_(changed), embeddings_(embeddings(graph)) {}

  Value operator()(Builder& b, const ir::Node& node, ir::Values inputs) {
    const bool is_table = embeddings_.contains(&node);
    if ((!is_table && !node.is<ir::MatMul, ir::Conv>()) || is_depthwise(node)) return {};
    const int position = is_table || (node.is<ir::MatMul>() && known_.is_constant(inputs[0])) ? 0 : 1;
    Value& weights = inputs[position];
    if (known_.is_constant(inputs[1 - position]) && !is_table) return {};
    weights = position == 0 ? by_rows(b, weights, weights.dim(-1).upper())
                            : by_columns(b, weights, node.is<ir::Conv>());
    return weights ? b.clone(node, inputs) : Value();
  }

 private:
  bool is_wider(Value x) {
    if (x.dtype() != DType::F32 || x.type().size().upper() < kFewestToNarrow || !known_.is_constant(x))
      return false;
    const Value source = behind_views(x);
    return !source.is<ir::Dequantize>() &&
           !(is_widening(source) &&
             byte_size(source.input(0).dtype()) <= byte_size(format_.value_or(DType::F16)));
  }

  // Each row along the last axis gets its own scales.
  Value by_rows(Builder& b, Value x, int64_t channels) {
    if (!is_wider(x) || x.dim(-1).upper() < kShortestRow) return {};
    const Value matrix = b.reshape(x, {floor_div(x.type().size(), x.dim(-1)), x.dim(-1)});
    const auto [entry, is_new] = done_.try_emplace(matrix);
    const std::optional<Tensor> tensor = is_new ? known_.constant(matrix) : std::nullopt;
    if (tensor) entry->second = format_ ? narrowed(*tensor, *format_, channels) : without_loss(*tensor);
    const auto& [stored, scales, block] = entry->second;
    if (stored.size() == 0) return {};
    ++changed_;
    const auto* source = behind_views(x).as<ir::Constant>();
    const Value constant = b.constant(stored, source != nullptr ? source->name : "");
    return b.reshape(block == 0 ? b.cast(constant, DType::F32)
                                : b.dequantize(constant, b.constant(scales), {}, {1, block}),
                     x.shape());
  }

  // A filter's taps are all one row. Each matrix of a batch has rows of its own.
  Value by_columns(Builder& b, Value x, bool is_filter) {
    if (!is_wider(x)) return {};
    const bool is_single = is_filter || x.type().size() == x.dim(-2) * x.dim(-1);
    const Value columns = is_single ? b.reshape(x, {floor_div(x.type().size(), x.dim(-1)), x.dim(-1)}) : x;
    const Value rows = by_rows(b, b.move_axis(columns, -1, -2), x.dim(-2).upper());
    return rows ? b.reshape(b.move_axis(rows, -1, -2), x.shape()) : rows;
  }

  eval::Known known_;
  std::optional<DType> format_;
  int64_t& changed_;
  std::set<const ir::Node*> embeddings_;
  std::map<Value, Narrowed> done_;
};

}  // namespace

int64_t block_of_nibbles(int64_t depth, int64_t channels) {
  for (int64_t block = ir::kLongestRun; block >= 8; block /= 2) {
    if (channels == depth || channels % block == 0) return block;
  }
  return 0;
}

// Rows that multiply an activation, as rotary angles do, are no embeddings. Those are added to something,
// even if a normalisation also multiplies them.
std::set<const ir::Node*> embeddings(const ir::Graph& graph) {
  std::set<const ir::Node*> lookups;
  std::set<const ir::Node*> factors;
  std::set<const ir::Node*> addends;
  walk(graph.body, [&](const ir::Node& node) {
    const auto* gather = node.as<ir::Gather>();
    if (gather != nullptr && node.inputs.size() == 2 && node.inputs[0].rank() == 2 &&
        gather->follows[0] == ir::kIndexed)
      lookups.insert(&node);
    if (node.types.size() != 1 ||
        std::ranges::any_of(node.inputs, [](Value x) { return behind_views(x).is<ir::Constant>(); }))
      return;
    for (const Value input : node.inputs) {
      if (is(node.result(), ir::Fn::Mul)) factors.insert(unscaled(input).node);
      if (is(node.result(), ir::Fn::Add)) addends.insert(unscaled(input).node);
    }
  });
  std::erase_if(lookups,
                [&](const ir::Node* node) { return factors.contains(node) && !addends.contains(node); });
  return lookups;
}

ir::Graph narrow_weights(const ir::Graph& graph, const Options& options, std::optional<DType> format,
                         int64_t& changed) {
  const ir::Graph tied = tie(graph, options);
  return rewrite(tied, Narrower(tied, options, format, changed));
}

}  // namespace mlpk::passes
