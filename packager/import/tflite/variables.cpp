#include "packager/import/tflite/variables.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::import::lite {
namespace {

// State starts as zeros. Where a variable starts as something else, this flag tells the first call.
constexpr std::string_view kStarted = "(started)";

class Surveyor {
 public:
  explicit Surveyor(const Translation& translation)
      : model_(translation.model), users_(translation.options.operators), budget_(translation.budget) {}

  // For each of the subgraph's inputs, and in the result for each output: the variable it names, if any.
  using Handles = std::vector<std::string>;

  Handles visit(int64_t index, const Handles& arguments) {
    if (index < 0 || index >= std::ssize(model_.subgraphs)) {
      fail("it calls subgraph {}, but has only {}", index, model_.subgraphs.size());
    }
    const tflite::Subgraph& graph = model_.subgraphs[index];
    if (!active_.insert(index).second)
      fail("its subgraphs call themselves: subgraph {} leads back to itself", index);
    check_nesting(static_cast<int>(active_.size()) - 1);
    budget_.spend_on_bytes((1 + graph.operators.size()) * sizeof(tflite::Operator));

    std::map<int, std::string> handles;
    const auto assign = [&](const std::vector<int>& tensors, const Handles& names) {
      for (size_t i = 0; i < std::min(tensors.size(), names.size()); ++i) handles[tensors[i]] = names[i];
    };
    const auto look_up = [&](const std::vector<int>& tensors) {
      Handles names;
      for (const int tensor : tensors) {
        names.push_back(handles[tensor]);
        budget_.spend_on_bytes(sizeof(std::string) + names.back().size());
      }
      return names;
    };
    assign(graph.inputs, arguments);
    for (size_t position = 0; position < graph.operators.size(); ++position) {
      const tflite::Operator& node = graph.operators[position];
      if (const std::string reason = why_unsupported(graph, node);
          !reason.empty() && !users_.contains(node.name)) {
        found_.unsupported.push_back(
            {describe_node(model_, static_cast<int>(index), position) + ": " + reason});
        budget_.spend_on_bytes(found_.unsupported.back().text.size());
      }
      for (const int tensor : node.inputs) {
        if (tensor == tflite::kAbsent || !graph.tensors[tensor].is_variable) continue;
        use(variable_name(model_, static_cast<int>(index), tensor), graph.tensors[tensor], true);
      }
      if (!node.is_custom) assign(node.outputs, visit(graph, node, look_up(node.inputs)));
    }
    active_.erase(index);
    return look_up(graph.outputs);
  }

  Survey result() && { return std::move(found_); }

 private:
  Handles visit(const tflite::Subgraph& graph, const tflite::Operator& node, const Handles& inputs) {
    const tflite::Options& options = node.options;
    if (node.name == "VAR_HANDLE") return {resource_name(node)};
    if (node.name == "CALL_ONCE") found_.initializers.insert(options.integer("init_subgraph_index"));
    if (node.name == "STABLEHLO_COMPOSITE")
      return visit(options.integer("decomposition_subgraph_index"), inputs);
    if (node.name == "WHILE") {
      visit(options.integer("cond_subgraph_index"), inputs);
      visit(options.integer("body_subgraph_index"), inputs);
      return inputs;
    }
    if (inputs.empty()) return {};
    if (node.name == "IF") {
      const Handles arguments(inputs.begin() + 1, inputs.end());
      visit(options.integer("then_subgraph_index"), arguments);
      return visit(options.integer("else_subgraph_index"), arguments);
    }
    if (node.name == "READ_VARIABLE" && !node.outputs.empty())
      use(inputs[0], graph.tensors[node.outputs[0]], false);
    if (node.name == "ASSIGN_VARIABLE" && node.inputs.back() != tflite::kAbsent) {
      use(inputs[0], graph.tensors[node.inputs.back()], true);
    }
    return {};
  }

  void use(const std::string& name, const tflite::TensorInfo& like, bool assigns) {
    if (name.empty()) return;
    budget_.spend_on_bytes(name.size());
    VariableUse& entry = found_.variables.try_emplace(name, &like).first->second;
    entry.assigned = entry.assigned || assigns;
  }

  const tflite::Model& model_;
  const std::map<std::string, ir::FunctionPtr>& users_;
  Budget& budget_;
  Survey found_;
  std::set<int64_t> active_;  // the subgraphs whose calls lead here
};

// For a variable that no initialiser assigns. A variable tensor of bytes starts at its zero point.
Value blank(ir::Builder& b, const std::string& name, const tflite::TensorInfo& like) {
  const std::optional<DType> dtype = tflite::element_dtype(like.type);
  if (!dtype)
    fail("variable {} is {}, which is not supported", quote(name), tflite::element_type_name(like.type));
  const std::vector<int64_t>& zeros = like.quantization.zero_points;
  const bool offset = like.is_variable && dtype == DType::I8 && !zeros.empty();
  element_count(like.shape);
  return b.full(*dtype, ir::to_shape(like.shape), offset ? static_cast<double>(zeros[0]) : 0);
}

bool is_all_zeros(Translation& translation, Value value) {
  // A blank variable may be of any size.
  while (value.is<ir::Broadcast, ir::Reshape>()) value = value.input(0);
  const std::optional<Tensor> tensor = translation.known.constant(value);
  return tensor && std::ranges::all_of(tensor->bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

int find_input(const ir::Signature& signature, std::string_view name) {
  const auto last =
      std::ranges::find(signature.inputs.rbegin(), signature.inputs.rend(), name, &ir::Port::name);
  return static_cast<int>(signature.inputs.rend() - last) - 1;
}

void add_state(ir::Builder& b, const std::string& name, Value next) {
  ir::Signature& signature = b.graph().signature;
  const int input = find_input(signature, name);
  signature.states.push_back({input, static_cast<int>(signature.outputs.size())});
  b.output(name + " (next)", b.reshape(next, signature.inputs[input].type.shape));
}

}  // namespace

std::string variable_name(const tflite::Model& model, int subgraph, int tensor) {
  return fmt::format("{} ({}.{})", model.subgraphs[subgraph].tensors[tensor].name, subgraph, tensor);
}

std::string resource_name(const tflite::Operator& var_handle) {
  const std::string container = var_handle.options.string("container");
  return fmt::format("{}{}{} (variable)", container, container.empty() ? "" : "/",
                     var_handle.options.string("shared_name"));
}

Survey survey(const Translation& translation, int subgraph) {
  Surveyor surveyor(translation);
  surveyor.visit(subgraph, {});
  return std::move(surveyor).result();
}

void open_variables(Translation& translation, const Survey& found) {
  ir::Builder& b = translation.builder;
  for (const int initializer : found.initializers) {
    const Survey own = survey(translation, initializer);
    translation.problems.insert(translation.problems.end(), own.unsupported.begin(), own.unsupported.end());
    import_subgraph(translation, initializer, {});
  }
  std::map<std::string, Value> initial = std::exchange(translation.variables, {});
  Value started;
  for (const auto& [name, use] : found.variables) {
    Value value = initial.contains(name) ? initial.at(name) : blank(b, name, *use.like);
    if (use.assigned) {
      const Value kept = b.input(name, value.type());
      const bool zeros = is_all_zeros(translation, value);
      if (!zeros && !started) started = b.input(std::string(kStarted), {DType::Bool, {}});
      value = zeros ? kept : b.select(started, kept, value);
    }
    translation.variables[name] = value;
  }
}

void close_variables(Translation& translation, const Survey& found) {
  ir::Builder& b = translation.builder;
  for (const auto& [name, use] : found.variables) {
    if (use.assigned) add_state(b, name, translation.variables.at(name));
  }
  for (const auto& [name, next] : translation.memories) add_state(b, name, next);
  if (!b.graph().signature.states.empty() && find_input(b.graph().signature, kStarted) >= 0) {
    add_state(b, std::string(kStarted), b.scalar(DType::Bool, 1));
  }
}

}  // namespace mlpk::import::lite
