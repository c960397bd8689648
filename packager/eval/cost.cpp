#include "packager/eval/cost.h"

#include <algorithm>

#include "packager/eval/primitives.h"
#include "packager/ir/forest.h"
#include "packager/ir/quantized.h"

namespace mlpk::eval {
namespace {

constexpr double kTapSteps = 1024;
constexpr double kSortSteps = 256;  // for each element

// Loops over the other axes may still run where one is empty, so that counts as 1.
double points(std::span<const int64_t> extents) {
  double count = 1;
  for (const int64_t extent : extents) count *= static_cast<double>(std::max<int64_t>(extent, 1));
  return count;
}

double window_steps(std::span<const int64_t> taps, const Extents& result, double steps_per_channel) {
  const double pixels = points(std::span(result).first(result.size() - 1));
  return points(taps) * (kTapSteps + pixels * kElementSteps + points(result) * steps_per_channel);
}

double conv_steps(const Extents& weights, const Extents& result) {
  const size_t axes = weights.size() - 2;
  return window_steps(std::span(weights).first(axes), result, static_cast<double>(weights[axes]));
}

// Each eligible box is compared with those that are kept.
double suppress_steps(std::span<const Tensor> inputs) {
  const std::span<const std::byte> eligible = inputs[1].bytes();
  const auto limit = static_cast<double>(std::max<int64_t>(inputs[3].as_int(0), 0));
  const size_t boxes = inputs[1].shape()[1];
  double pairs = 0;
  for (size_t start = 0; start < eligible.size(); start += boxes) {
    const auto count = static_cast<double>(std::ranges::count(eligible.subspan(start, boxes), std::byte{1}));
    pairs += count * std::min(count, limit);
  }
  return pairs * kElementSteps;
}

// The most nodes and votes that one row can meet. Trees may share nodes, and be deeper than the call stack.
double longest_walks(const ir::Forest& forest) {
  std::vector<double> from(forest.nodes.size());  // 0 until it is known
  std::vector<int32_t> pending = forest.roots;
  while (!pending.empty()) {
    const ir::Forest::Node& node = forest.nodes[pending.back()];
    const bool is_leaf = node.test == ir::Forest::Test::Leaf;
    if (!is_leaf && (from[node.if_true] == 0 || from[node.if_false] == 0)) {
      pending.push_back(from[node.if_true] == 0 ? node.if_true : node.if_false);
      continue;
    }
    from[pending.back()] = 1 + (is_leaf ? static_cast<double>(node.votes.size())
                                        : std::max(from[node.if_true], from[node.if_false]));
    pending.pop_back();
  }
  double total = 0;
  for (const int32_t root : forest.roots) total += from[root];
  return total;
}

// Beyond reading each operand and writing each result once.
double inner_steps(const ir::Node& node, std::span<const Tensor> inputs, const Extents& result) {
  if (node.is<ir::MatMul>()) {
    const double rows = points(std::span(result).last(2).first(1));
    return points(result) * static_cast<double>(inputs[0].shape().back()) * (1 + kElementSteps / rows);
  }
  if (node.is<ir::Conv>()) return conv_steps(inputs[1].shape(), result);
  if (const auto* op = node.as<ir::QuantizedConv>()) return conv_steps(op->filter->weights.shape(), result);
  if (const auto* op = node.as<ir::Pool>()) return window_steps(op->taps, result, kElementSteps / 4);
  if (node.is<ir::Sort, ir::Fourier>()) return points(inputs[0].shape()) * kSortSteps;
  if (node.is<ir::Suppress>()) return suppress_steps(inputs);
  if (const auto* op = node.as<ir::TreeEnsemble>()) {
    const double walks = points(std::span(result).first(1)) * longest_walks(*op->forest);
    return (walks + static_cast<double>(op->forest->nodes.size())) * kElementSteps;
  }
  return 0;
}

}  // namespace

Cost cost_of(const ir::Node& node, std::span<const Tensor> inputs, std::span<const int64_t> symbols) {
  using namespace ir;  // NOLINT(google-build-using-namespace)
  Cost cost = {.steps = kNodeSteps + static_cast<double>(inputs.size()) * kTapSteps};
  if (node.types.empty() || node.is<Constant, Reshape, Bitcast, If, ir::Call>()) return cost;

  const eval::Call call{inputs, symbols};
  double elements = 0;
  for (const Type& type : node.types) {
    const auto count = static_cast<double>(element_count(call.evaluate(type.shape)));
    elements += count;
    cost.kept_bytes += count * static_cast<double>(byte_size(type.dtype));
  }
  // These read no more than they write, however large their first operand is.
  const size_t first = node.is<Slice, Gather>() ? 1 : 0;
  for (const Tensor& input : inputs.subspan(first)) elements += static_cast<double>(input.size());

  cost.steps += elements * kElementSteps;
  if (cost.kept_bytes > 0) cost.steps += inner_steps(node, inputs, call.evaluate(node.types[0].shape));
  const bool works_in_runs = node.is<Iota, Elementwise, Cast, Dequantize, Lookup, Transpose, Broadcast, Slice,
                                     Pad, Concat, Gather, Scatter, Loop>();
  cost.peak_bytes = cost.kept_bytes + (works_in_runs ? 0 : elements * sizeof(double));
  return cost;
}

}  // namespace mlpk::eval
