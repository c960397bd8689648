#include "packager/import/onnx/subgraph.h"

#include <algorithm>

#include "packager/import/onnx/scope.h"

namespace mlpk::import {

Values tensors_of(const std::vector<Datum>& data) {
  Values tensors;
  for (const Datum& datum : data) {
    if (datum.value) tensors.push_back(datum.value);
    tensors.insert(tensors.end(), datum.items.begin(), datum.items.end());
  }
  return tensors;
}

std::vector<Datum> with_tensors(std::vector<Datum> like, const Values& tensors) {
  size_t next = 0;
  for (Datum& datum : like) {
    if (datum.value) datum.value = tensors.at(next++);
    for (Value& item : datum.items) item = tensors.at(next++);
  }
  return like;
}

bool same_structure(const Datum& a, const Datum& b) {
  return a.kind == b.kind && (!a.labels || *a.labels == *b.labels) &&
         std::ranges::equal(tensors_of({a}), tensors_of({b}),
                            [](Value x, Value y) { return x.dtype() == y.dtype() && x.rank() == y.rank(); });
}

std::optional<bool> known_truth(Context& c, Value condition) {
  if (condition.type().size().constant().value_or(1) != 1) {
    fail("a condition must have one element, but is {}", to_string(condition.type()));
  }
  const std::optional<Tensor> tensor = c.known().constant(condition);
  return tensor ? std::optional(tensor->as_int(0) != 0) : std::nullopt;
}

std::vector<Datum> call_expecting(Context& c, const onnx::Graph& graph, const std::vector<Datum>& arguments,
                                  size_t outputs) {
  if (graph.outputs.size() != outputs)
    fail("its subgraph has {} outputs, but needs {}", graph.outputs.size(), outputs);
  return c.scope().call(graph, arguments);
}

void output_all(Context& c, const std::vector<Datum>& outputs) {
  for (int i = 0; i < std::ssize(outputs); ++i) c.output(i, outputs[i]);
}

}  // namespace mlpk::import
