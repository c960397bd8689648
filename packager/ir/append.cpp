#include "packager/ir/append.h"

#include <algorithm>
#include <map>

namespace mlpk::ir {

Value base_of(Value value) {
  if (value.is<Concat>()) return value.input(0);
  const auto* scatter = value.as<Scatter>();
  if (scatter == nullptr || scatter->combine != Reduction::Replace) return value;
  const Value data = value.input(0);
  const auto* pad = data.as<Pad>();
  if (pad == nullptr) return data;
  int grown = 0;
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (pad->before[axis] != 0 || !known_le(data.input(0).dim(axis), data.dim(axis))) return data;
    grown += data.input(0).dim(axis) != data.dim(axis) ? 1 : 0;
  }
  return grown == 1 ? data.input(0) : data;
}

std::vector<Append> find_appends(const Graph& graph) {
  std::map<Value, int> inputs;
  for (const Value parameter : graph.body.parameters) inputs.emplace(parameter, inputs.size());
  std::vector<Append> appends;
  for (int output = 0; output < std::ssize(graph.body.results); ++output) {
    const Value result = graph.body.results[output];
    const auto state = std::ranges::find(graph.signature.states, output, &State::output);
    const bool is_ring = state != graph.signature.states.end() && state->is_ring && result.is<Concat>() &&
                         result.node->inputs.size() == 3 && result.input(1).is<Slice>();
    const auto input = inputs.find(is_ring ? result.input(1).input(0) : base_of(result));
    if (input == inputs.end()) continue;
    Append& append =
        appends.emplace_back(Append{.input = input->second, .output = output, .kept = is_ring ? 1U : 0U});
    if (input->first == result) continue;
    append.node = result.node;
    append.added = result.is<Concat>() ? result.node->inputs.back() : result.input(1);
  }
  return appends;
}

std::optional<Symbol> token_count(const Graph& graph) {
  for (const Append& append : find_appends(graph)) {
    if (append.node == nullptr || append.kept > 0) continue;
    const Shape& before = graph.body.parameters[append.input].shape();
    for (const Dim& size : append.added.shape()) {
      const std::optional<Symbol> symbol = size.as_symbol();
      if (symbol && symbol->id < graph.signature.free_symbols && symbol->min <= 1 && symbol->max > 1 &&
          !contains(before, size))
        return symbol;
    }
  }
  return std::nullopt;
}

}  // namespace mlpk::ir
