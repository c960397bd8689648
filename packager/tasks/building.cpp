#include "packager/tasks/building.h"

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::tasks {

ir::FunctionPtr define(std::string name, const std::function<void(Builder&)>& body,
                       ir::Convention convention) {
  ir::Graph graph;
  Builder b(graph);
  body(b);
  return define_function(std::move(name), convention, std::move(graph));
}

Value add_input(Builder& b, const ir::Port& port) {
  const Value value = b.input(port.name, port.type);
  b.graph().signature.inputs.back() = port;
  return value;
}

void add_output(Builder& b, Value value, const ir::Port& port) {
  b.output(port.name, value);
  (b.graph().signature.outputs.back() = port).type = value.type();
}

ir::Call dimensions_like(Builder& b, const ir::Signature& callee) {
  ir::Call own;
  for (const ir::Symbol& symbol : std::span(callee.symbols).first(callee.free_symbols)) {
    if (own.dims.emplace_back(b.free_symbol(symbol.name, symbol.min, symbol.max)).is_constant()) continue;
    b.graph().signature.symbols.back().step = symbol.step;
    b.graph().signature.symbols.back().first = symbol.first;
  }
  return own;
}

Values inputs_like(Builder& b, const ir::Signature& callee) {
  const ir::Call own = dimensions_like(b, callee);
  return mapped<Value>(callee.inputs, [&](ir::Port port) {
    port.type = type_at_call(own, port.type);
    return add_input(b, port);
  });
}

void outputs_like(Builder& b, const ir::Signature& callee, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) add_output(b, results[i], callee.outputs[i]);
  b.graph().signature.states = callee.states;
}

ir::Graph chain(const std::vector<ir::FunctionPtr>& stages) {
  ir::Graph graph;
  Builder b(graph);
  Values values = inputs_like(b, stages[0]->signature());
  for (const ir::FunctionPtr& stage : stages) values = b.call(stage, values);
  outputs_like(b, stages.back()->signature(), values);
  return graph;
}

ir::Port optional_input(std::string name, DType dtype, double fallback, std::vector<std::string> labels) {
  return {.name = std::move(name), .type = {dtype}, .labels = std::move(labels), .fallback = fallback};
}

std::map<std::string, Value> take_outputs(ir::Graph& graph) {
  std::map<std::string, Value> outputs;
  for (size_t i = 0; i < graph.body.results.size(); ++i)
    outputs[graph.signature.outputs[i].name] = graph.body.results[i];
  graph.body.results.clear();
  graph.signature.outputs.clear();
  return outputs;
}

void refuse_input(const import::DeclaredInput& input) {
  fail(
      "it has the input {}, for which the task has no value\n  build the ONNX file by itself, or wire it in "
      "an mlpack.yaml",
      quote(input.name));
}

Value usual_input(Builder& b, const import::DeclaredInput& input, Value ids, const Dim& past) {
  const std::string& name = input.name;
  const Dim& count = ids.dim(1);
  const size_t rank = name == "cache_position" ? 1 : 2;
  if (!input.dtype || input.is_text) refuse_input(input);
  if (name.ends_with("logits_to_keep")) return b.scalar(*input.dtype, 1);
  if (input.shape && input.shape->size() != rank) refuse_input(input);
  if (name == "input_ids" || name == "decoder_input_ids") return b.cast(ids, *input.dtype);
  if (name == "attention_mask" || name == "decoder_attention_mask")
    return b.full(*input.dtype, {1, past + count}, 1);
  if (name == "token_type_ids") return b.full(*input.dtype, {1, count}, 0);
  if (name != "position_ids" && name != "cache_position") refuse_input(input);
  return b.cast(b.with_rank(b.add(b.iota(count), b.size(past)), static_cast<int>(rank)), *input.dtype);
}

int64_t Arena::take(int64_t bytes) { return std::exchange(size_, round_up(checked_add(size_, bytes), 64)); }

ir::FunctionPtr define(std::string name, const Builtin& builtin) {
  ir::Graph declared{builtin.signature};
  std::vector<ir::Port>& inputs = declared.signature.inputs;
  for (size_t i = builtin.constants.size(); i-- > 0;)
    inputs.insert(inputs.begin(),
                  {fmt::format("table{}", i),
                   {builtin.constants[i].dtype(), ir::to_shape(builtin.constants[i].shape())}});
  const auto callee = std::make_shared<const ir::Function>(
      ir::Function{.name = name,
                   .convention = ir::Convention::Builtin,
                   .graph = std::make_shared<const ir::Graph>(std::move(declared)),
                   .symbol = builtin.symbol,
                   .workspace_bytes = builtin.arena_bytes,
                   .parts = builtin.parts,
                   .kept_bytes = builtin.kept_bytes});
  return define(name, [&](Builder& b) {
    const Values given = inputs_like(b, builtin.signature);
    Values arguments = mapped<Value>(
        builtin.constants, [&](const Tensor& table) { return b.constant(table, name + " tables"); });
    arguments.insert(arguments.end(), given.begin(), given.end());
    outputs_like(b, builtin.signature, b.call(callee, arguments));
  });
}

}  // namespace mlpk::tasks
