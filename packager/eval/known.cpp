#include "packager/eval/known.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/model_limits.h"
#include "packager/eval/interpreter.h"

namespace mlpk::eval {
namespace {

// Calls `finish` on each value that is not done and that `root` needs, inputs first. `finish` must leave
// the value done. Chains of nodes can be longer than the call stack is deep, so this keeps its own.
void inputs_first(ir::Value root, const std::function<bool(ir::Value)>& is_done,
                  const std::function<void(ir::Value)>& finish) {
  ir::Values stack = {root};
  while (!stack.empty()) {
    const ir::Value value = stack.back();
    const size_t depth = stack.size();
    if (!is_done(value)) {
      for (const ir::Value input : value.node->inputs) {
        if (!is_done(input)) stack.push_back(input);
      }
      if (stack.size() > depth) continue;
      finish(value);
    }
    stack.pop_back();
  }
}

// The tensor, if the listed elements hold no symbol.
std::optional<Tensor> to_tensor(const Symbolic& x, const ir::Type& type) {
  const std::optional<Extents> shape = ir::to_extents(type.shape);
  if (x.step || !shape) return std::nullopt;
  Tensor tensor = Tensor::zeros(type.dtype, *shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::optional<int64_t> numerator = x.elements[i].numerator.constant();
    const std::optional<int64_t> denominator = x.elements[i].denominator.constant();
    if (!numerator || !denominator || x.elements[i].error > 0) return std::nullopt;
    if (is_float(type.dtype)) {
      if (x.elements[i].may_be_minus_zero) return std::nullopt;
      tensor.set_double(i, static_cast<double>(*numerator) / static_cast<double>(*denominator));
    } else {
      tensor.set_int(i, *numerator);
    }
  }
  return tensor;
}

}  // namespace

Known::Known(int64_t model_bytes)
    : bytes_(model_limits::kFoldedBytes, model_bytes, "folding"),
      steps_(model_limits::kFoldingSteps, model_bytes, "folding"),
      algebra_(model_limits::kImportAlgebra, model_bytes, "folding") {}

std::optional<Tensor> Known::constant(ir::Value value) {
  if (!facts(value).is_constant) return std::nullopt;
  const auto is_done = [&](ir::Value v) { return facts_[v].tensor.has_value() || !facts_[v].is_constant; };
  inputs_first(value, is_done, [&](ir::Value v) { fold(*v.node); });
  // Whoever asks goes on to read it.
  const std::optional<Tensor>& tensor = facts_[value].tensor;
  return tensor && pay({.steps = static_cast<double>(tensor->size()) * kElementSteps}) ? tensor
                                                                                       : std::nullopt;
}

std::optional<std::vector<ir::Dim>> Known::sizes(ir::Value value) {
  const auto known = is_float(value.dtype()) ? std::nullopt : numbers(value);
  return known ? std::optional(mapped<ir::Dim>(*known, &Number::numerator)) : std::nullopt;
}

std::optional<std::vector<Number>> Known::numbers(ir::Value value) {
  const std::optional<Symbolic> known = is_small(value.type()) ? symbolic(value) : std::nullopt;
  return known ? std::optional(known->elements) : std::nullopt;
}

// The node runs on operands whose elements are their own numbers.
std::optional<std::pair<ir::Value, int64_t>> Known::origin(ir::Value value, int64_t index) {
  const ir::Node& node = *value.node;
  const bool moves = is_view(node) || node.is<ir::Concat, ir::Gather, ir::Pad>();
  if (!moves || !is_small(value.type())) return std::nullopt;
  std::vector<std::pair<ir::Value, int64_t>> places;
  std::vector<Symbolic> operands;
  for (const ir::Value input : node.inputs) {
    const bool is_index = node.is<ir::Gather>() && !operands.empty();
    const std::optional<Symbolic> given = is_index ? symbolic(input) : Symbolic();
    if (!given || !is_small(input.type())) return std::nullopt;
    operands.push_back(*given);
    for (int64_t i = 0; !is_index && i < input.type().size().upper(); ++i) {
      operands.back().elements.push_back({std::ssize(places)});
      places.emplace_back(input, i);
    }
  }
  const std::optional<Symbolic> moved = evaluate_symbolic(node, operands);
  return moved ? std::optional(places.at(moved->elements.at(index).numerator.constant_term())) : std::nullopt;
}

std::optional<Known::Range> Known::range(ir::Value value) {
  if (is_float(value.dtype())) return std::nullopt;
  const Interval bounds = interval(value);
  const bool says_nothing = info(value.dtype()).bits >= 32 && bounds == whole_range(value.dtype());
  if (says_nothing || bounds.high > INT64_MAX) return std::nullopt;
  return Range{static_cast<int64_t>(bounds.low), static_cast<int64_t>(bounds.high)};
}

Known::Facts& Known::facts(ir::Value value) {
  inputs_first(
      value, [&](ir::Value v) { return facts_.contains(v); }, [&](ir::Value v) { analyse(*v.node); });
  return facts_[value];
}

// Computes no large constant, since most are never asked for.
void Known::analyse(const ir::Node& node) {
  const bool is_plain = node.regions.empty() && !node.is<ir::Parameter, ir::Call>();
  const bool is_constant =
      is_plain && !uses_symbols(node) &&
      std::ranges::all_of(node.inputs, [&](ir::Value v) { return facts_[v].is_constant; });
  for (int i = 0; i < std::ssize(node.types); ++i) facts_[node.result(i)].is_constant = is_constant;
  if (is_constant || !is_plain || node.types.size() != 1) return;

  const auto may_be_symbolic = [&](ir::Value v) {
    return facts_[v].is_constant || facts_[v].symbolic.has_value();
  };
  if (!std::ranges::all_of(node.inputs, may_be_symbolic)) return;
  std::vector<Symbolic> inputs;
  for (const ir::Value input : node.inputs) {
    std::optional<Symbolic> known = symbolic(input);
    if (!known) return;
    inputs.push_back(std::move(*known));
  }
  Facts& result = facts_[node.result()];
  if (is_small(node.types[0])) {
    const double bytes = static_cast<double>(node.types[0].size().upper()) * sizeof(Number);
    if (!pay({.kept_bytes = bytes, .peak_bytes = bytes})) return;
  }
  if (!algebra_.covers(static_cast<double>(effort_))) {
    met_limit_ = true;
    return;
  }
  const int64_t effort_before = ir::dim_effort();
  result.symbolic = evaluate_symbolic(node, inputs);
  effort_ += ir::dim_effort() - effort_before;
  if (result.symbolic) result.tensor = to_tensor(*result.symbolic, node.types[0]);
  result.is_constant = result.tensor.has_value();
}

bool Known::pay(const Cost& cost) {
  if (!bytes_.covers(cost.peak_bytes) || !steps_.covers(cost.steps)) {
    met_limit_ = true;
    return false;
  }
  bytes_.spend(cost.kept_bytes);
  steps_.spend(cost.steps);
  return true;
}

void Known::fold(const ir::Node& node) {
  std::vector<Tensor> inputs;
  for (const ir::Value input : node.inputs) {
    if (const std::optional<Tensor>& tensor = facts_[input].tensor) inputs.push_back(*tensor);
  }
  std::vector<Tensor> results;
  try {
    if (inputs.size() == node.inputs.size() && pay(cost_of(node, inputs))) results = evaluate(node, inputs);
  } catch (const Error&) {
    results.clear();  // the node may be in a branch that is never taken, so it fails only if it runs
  }
  for (int i = 0; i < std::ssize(node.types); ++i) {
    Facts& result = facts_[node.result(i)];
    result.is_constant = !results.empty();
    if (result.is_constant) result.tensor = results[i];
  }
}

std::optional<Symbolic> Known::symbolic(ir::Value value) {
  const Facts& known = facts(value);
  if (!known.is_constant) return known.symbolic;
  const std::optional<Tensor> tensor = is_small(value.type()) ? constant(value) : std::nullopt;
  return tensor ? to_symbolic(*tensor) : std::nullopt;
}

std::optional<Interval> Known::direct_interval(ir::Value value) {
  if (const auto dims = sizes(value); dims && !dims->empty()) {
    Interval bounds = interval_of(dims->front());
    for (const ir::Dim& dim : *dims) bounds = hull(bounds, interval_of(dim));
    return bounds;
  }
  if (is_float(value.dtype()) && !is_small(value.type()) && facts(value).is_constant) {
    return whole_range(value.dtype());  // weights, which are not worth reading
  }
  if (const std::optional<Tensor> tensor = constant(value)) return interval_of(*tensor);
  return std::nullopt;
}

Interval Known::interval(ir::Value value) {
  const auto is_done = [&](ir::Value v) {
    if (intervals_.contains(v)) return true;
    const std::optional<Interval> direct = direct_interval(v);
    if (direct) intervals_[v] = *direct;
    return direct.has_value();
  };
  inputs_first(value, is_done, [&](ir::Value v) {
    const auto inputs = mapped<Interval>(v.node->inputs, [&](ir::Value input) { return intervals_[input]; });
    intervals_[v] = evaluate_interval(v, inputs);
  });
  return intervals_[value];
}

}  // namespace mlpk::eval
