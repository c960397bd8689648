#include "packager/check/reference.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "formats/base/error.h"
#include "formats/tensor/compare.h"
#include "packager/eval/interpreter.h"
#include "packager/passes/rewrite.h"

namespace mlpk::check {
namespace {

// A quantised layer scales its integer sums, and the interpreter its floats. Within this much of a half, they
// may round to either side.
constexpr double kNearTie = 1e-3;

// Where terms cancel, their rounding errors remain. This share of the largest operand is taken as such.
constexpr double kNoise = 1e-5;

ir::Graph along_path(const ir::Graph& graph, const Tensors& inputs, std::vector<bool>& path) {
  std::set<const ir::Node*> taken;
  const auto is_if = [](const ir::Node* node) { return node->as<ir::If>() != nullptr; };
  if (std::ranges::any_of(graph.body.nodes, is_if)) {
    eval::run(graph, inputs, [&](const eval::Observed& step) {
      if (!is_if(&step.node)) return;
      path.push_back(step.inputs[0].as_int(0) != 0);
      if (path.back()) taken.insert(&step.node);
    });
  }
  return straighten(graph, taken);
}

Tensor plus(const Tensor& tensor, double amount) {
  std::vector<double> values = tensor.to_doubles();
  for (double& value : values) value += amount;
  return Tensor::from_doubles(tensor.dtype(), tensor.shape(), values);
}

// Outliers count only where they have both signs, and so may cancel. Those of a mask have one.
double cancelling_scale(const Tensor& operand) {
  double lowest = 0;
  double highest = 0;
  for (int64_t i = 0; i < operand.size(); ++i) {
    if (const double value = operand.as_double(i); std::isfinite(value)) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
  }
  return std::max(scale_of(operand), std::min(highest, -lowest));
}

}  // namespace

Reference::Reference(const ir::Graph& graph, Tensors inputs, Tolerance nodes, Tolerance outputs)
    : inputs_(std::move(inputs)),
      node_tolerance_(std::move(nodes)),
      output_tolerance_(std::move(outputs)),
      graph_(along_path(graph, inputs_, path_)),
      probes_(probes_of(graph_, graph_.body)) {
  for (size_t i = 0; i < probes_.size(); ++i) positions_[probes_[i].value] = i;
  for (size_t i = 0; i < inputs_.size(); ++i) values_[graph_.body.parameters[i]] = inputs_[i];
  outputs_ = eval::run(graph_, inputs_, [&](const eval::Observed& step) {
    for (const ir::Value result : results(step.node)) {
      if (positions_.contains(result)) values_[result] = step.results[result.index];
    }
    for (size_t i = 0; step.node.is<ir::Call>() && i < step.inputs.size(); ++i)
      values_[step.node.inputs[i]] = step.inputs[i];
  });
  outputs_.resize(graph.signature.outputs.size());
}

Tolerance Reference::tolerance_of(ir::Value probe) const {
  if (probe.is<ir::Loop, ir::Call>()) return output_tolerance_;
  return is_float(probe.dtype()) ? node_tolerance_ : Tolerance{};
}

std::optional<Comparison> Reference::drift(ir::Value probe, const Tensor& actual) const {
  return find_difference(actual, at(probe), tolerance_of(probe));
}

// Runs the graph with each probe replaced by the compiled one as soon as it is made, and with `nudge` added
// to what is rounded.
std::map<size_t, Comparison> Reference::local_differences(const Tensors& actual,
                                                          const std::set<size_t>& suspects,
                                                          double nudge) const {
  std::map<size_t, Comparison> found;
  const auto examine = [&](size_t position, const Tensor& expected) {
    const Probe& probe = probes_[position];
    Tolerance tolerance = tolerance_of(probe.value);
    for (const ir::Value operand : probe.operands) {
      if (is_float(probe.value.dtype()) && is_float(operand.dtype()) && tolerance.share > 0)
        tolerance.absolute += std::min(kNoise, tolerance.share) * cancelling_scale(at(operand));
    }
    if (auto difference = find_difference(actual[position], expected, tolerance))
      found[position] = *difference;
  };
  const auto force = [&](const eval::Observed& step) {
    if (nudge != 0 && !step.node.types.empty() && is(step.node.result(), ir::Fn::Round))
      step.results = eval::evaluate(step.node, Tensors{plus(step.inputs[0], nudge)}, step.symbols);
    if (const auto* op = step.node.as<ir::Quantize>(); op != nullptr && nudge != 0)
      step.results =
          eval::evaluate(step.node, Tensors{plus(step.inputs[0], nudge * op->affine.scale)}, step.symbols);
    for (const ir::Value result : results(step.node)) {
      const auto position = positions_.find(result);
      if (position == positions_.end()) continue;
      Tensor& tensor = step.results[result.index];
      if (suspects.contains(position->second)) examine(position->second, tensor);
      if (tensor.shape() == actual[position->second].shape()) tensor = actual[position->second];
    }
  };
  try {
    eval::run(graph_, inputs_, force);
  } catch (const Error&) {
    if (found.empty() && nudge == 0) throw;  // a wrong value may well be one that later nodes refuse
  }
  return found;
}

std::optional<Finding> Reference::first_wrong(const Tensors& actual) const {
  std::set<size_t> suspects;
  for (size_t i = 0; i < probes_.size(); ++i) {
    if (drift(probes_[i].value, actual[i])) suspects.insert(i);
  }
  if (suspects.empty()) return std::nullopt;
  std::map<size_t, Comparison> wrong = local_differences(actual, suspects, 0);
  for (const double nudge : {-kNearTie, kNearTie}) {
    suspects.clear();
    for (const auto& [position, difference] : wrong) {
      if (probes_[position].has_step && !difference.elements.empty()) suspects.insert(position);
    }
    if (suspects.empty()) break;
    std::map<size_t, Comparison> nudged = local_differences(actual, suspects, nudge);
    for (const size_t position : suspects) {
      std::vector<int64_t> left;
      std::ranges::set_intersection(wrong[position].elements, nudged[position].elements,
                                    std::back_inserter(left));
      wrong[position].elements = left;
      if (left.empty()) wrong.erase(position);
    }
  }
  if (wrong.empty()) return std::nullopt;
  return Finding{&probes_[wrong.begin()->first], wrong.begin()->second};
}

std::vector<Finding> Reference::origins_of_drift(const ir::Values& results, const Tensors& actual) const {
  const auto drift_of = [&](ir::Value value) {
    return positions_.contains(value) ? drift(value, actual[positions_.at(value)]) : std::nullopt;
  };
  std::set<ir::Value> drifting;
  for (const ir::Value result : results) {
    if (drift_of(source_of(result))) drifting.insert(source_of(result));
  }
  std::vector<Finding> origins;
  for (auto probe = probes_.rbegin(); probe != probes_.rend(); ++probe) {
    if (!drifting.contains(probe->value)) continue;
    bool inherits = false;
    for (const ir::Value operand : probe->operands) {
      if (!drifting.contains(operand) && !drift_of(operand)) continue;
      drifting.insert(operand);
      inherits = true;
    }
    if (const auto difference = drift_of(probe->value); difference && !inherits)
      origins.push_back({&*probe, *difference});
  }
  std::ranges::reverse(origins);
  return origins;
}

}  // namespace mlpk::check
