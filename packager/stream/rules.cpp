// Which rule a node falls under, and those for nodes that treat each position by itself. The others are in
// along_time.cpp.
#include "packager/stream/rules.h"

#include <algorithm>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/ir/rows.h"
#include "packager/stream/pattern.h"

namespace mlpk::stream {
namespace {

constexpr const char* kByLength = "it depends on the length of the signal, or on a position in it";

[[noreturn]] void refuse(const Node& node, std::string_view reason) {
  fail("node {} ({}) cannot stream: {}", quote(node.origin), name(node.op), reason);
}

}  // namespace

bool Rules::follows_time(const Node& node) const {
  const auto follows = [&](const Dim& size) { return follows_time(size); };
  ir::Op op = node.op;
  return std::ranges::any_of(ir::sizes_in(op), follows) ||
         std::ranges::any_of(node.types,
                             [&](const ir::Type& type) { return std::ranges::any_of(type.shape, follows); });
}

void Rules::set(Value old, Signal signal) {
  constexpr int64_t kMostPeriods = 1 << 24;
  if ((periods_ += signal.clock.period()) > kMostPeriods)
    fail("the products of the strides up to each node add up to more than {}", kMostPeriods);
  signals_[old] = std::move(signal);
}

void Rules::apply(const Node& node) {
  if (const auto* require = node.as<ir::Require>();
      require != nullptr && (follows_time(require->first) || follows_time(require->second)))
    return;
  b_.set_origin(node.origin);
  Values operands = dependencies(node);
  const auto* loop = node.as<ir::Loop>();
  const bool recurs = loop != nullptr && follows_time(loop->capacity);
  if (recurs) operands.erase(operands.begin());
  const auto is_signal = [&](Value value) { return signals_.contains(value); };
  const bool has_signal = std::ranges::any_of(operands, is_signal);
  const bool gathers = node.is<ir::Gather>() && is_signal(node.inputs[0]) &&
                       node.as<ir::Gather>()->follows[signals_.at(node.inputs[0]).axis] == ir::kIndexed;
  std::optional<Loss> loss;
  for (const Value operand : gathers ? Values() : operands) {
    if (lost_.contains(operand) && (!loss || loss->node == nullptr)) loss = lost_.at(operand);
  }
  if (loss) {
    for (const Value value : results(node))
      lost_[value] = loss->node == nullptr && has_signal ? Loss{&node, kByLength} : *loss;
    return;
  }
  try {
    if (!has_signal) return without_signals(node, operands);
    if (std::ranges::any_of(operands, [&](Value value) { return latest_.contains(value); }))
      fail("it takes the signal together with something that is known only at its end");
    if (recurs) return recur(node, operands);
    if (gathers) return gather(node, signals_.at(node.inputs[0]));
    if (!along_time(node) && !carry_padding(node)) position_by_position(node, operands);
  } catch (const Error& error) {
    refuse(node, error.what());
  }
}

std::optional<Signal> Rules::result(Value old) {
  if (const auto loss = lost_.find(old); loss != lost_.end())
    refuse(loss->second.node != nullptr ? *loss->second.node : *old.node, loss->second.reason);
  if (!signals_.contains(old)) return std::nullopt;
  b_.set_origin(old.node->origin);
  if (signals_.at(old).outer != 1) refuse(*old.node, "its result joins the time with an axis before it");
  return windows_.plain(signals_.at(old));
}

void Rules::without_signals(const Node& node, const Values& operands) {
  if (follows_time(node)) {
    if (node.is<ir::Broadcast>() && !latest_.contains(node.inputs[0]) && repeat(node)) return;
    for (const Value value : results(node)) lost_[value] = {nullptr, kByLength};
    return;
  }
  copier_.copy(node);
  if (std::ranges::none_of(operands, [&](Value value) { return latest_.contains(value); })) return;
  for (const Value value : results(node)) latest_.insert(value);
}

// A value that is the same at all positions runs beside the first signal of its rate.
bool Rules::repeat(const Node& node) {
  const Value result = node.result();
  const int axis = time_axis(result.shape(), time_);
  if (axis < 0) return false;
  for (const auto& [old, other] : signals_) {
    const Dim length = exact_div(old.dim(other.axis), other.outer).value_or(0);
    const std::optional<Dim> outer =
        (result.dim(axis) - length).is_constant() ? Dim(1) : exact_div(result.dim(axis), length);
    if (!outer || follows_time(*outer)) continue;
    ir::Shape shape = result.shape();
    shape[axis] = *outer;
    shape = copier_.sized({.shape = shape}).shape;
    shape[axis] = shape[axis] * timeline_.count(other.clock);
    set(result, {b_.broadcast(copier_.at(node.inputs[0]), shape), axis, other.clock, *outer});
    return true;
  }
  return false;
}

// Padding stays waiting through a transposition, and through a function of each element.
bool Rules::carry_padding(const Node& node) {
  const auto found = signals_.find(node.inputs[0]);
  if (found == signals_.end() || found->second.padding == 0) return false;
  Signal signal = found->second;
  if (const auto* transpose = node.as<ir::Transpose>()) {
    signal.block = b_.transpose(signal.block, transpose->permutation);
    signal.axis = ir::inverse(transpose->permutation)[signal.axis];
  } else if (is_pointwise(node) && std::ranges::all_of(std::span(node.inputs).subspan(1), [&](Value other) {
               return node.is<ir::Lookup>() || other.type().size() == 1;
             })) {
    Values operands = copier_.at(node.inputs);
    for (Value* value : {&signal.block, &signal.fill}) {
      operands[0] = value == &signal.block ? *value : b_.reshape(*value, ir::Shape(signal.block.rank(), 1));
      *value = b_.one(node.op, operands, {node.types[0].dtype, operands[0].shape()});
    }
  } else {
    return false;
  }
  set(node.result(), signal);
  return true;
}

Clock Rules::align(const Values& operands, std::map<Value, Signal>& aligned) {
  std::optional<Clock> clock;
  for (const Value operand : operands) {
    if (!signals_.contains(operand)) continue;
    const Signal& signal = aligned[operand] = signals_.at(operand);
    const Clock own = Windows::earliest(signal);
    clock = clock ? slower(*clock, own) : own;
  }
  for (auto& [old, signal] : aligned) {
    signal = windows_.plain(signal, clock);
    copier_.set(old, signal.block);
  }
  return clock.value();
}

void Rules::position_by_position(const Node& node, const Values& operands) {
  std::map<Value, Signal> aligned;
  const Clock clock = align(operands, aligned);
  const Dim outer = aligned.begin()->second.outer;
  const Dim length = exact_div(aligned.begin()->first.dim(aligned.begin()->second.axis), outer).value_or(0);
  std::map<Value, int> axes;
  for (const auto& [old, signal] : aligned) {
    if (signal.outer != outer) fail("its operands are laid out differently along the time");
    axes[old] = signal.axis;
  }
  const std::optional<ir::RowAxes> found = follow_rows(node, axes, length);
  if (!found || contains(*found, std::optional<int>()))
    fail("it combines positions that are any distance apart");

  const auto fixed = std::exchange(copier_.resize, {});
  copier_.resize = [&](const Dim& size) {
    if (!follows_time(size)) return fixed(size);
    const bool is_operands =
        std::ranges::any_of(aligned, [&](const auto& one) { return one.first.dim(one.second.axis) == size; });
    const std::optional<Dim> times = is_operands ? outer : exact_div(size, length);
    if (!times || follows_time(*times)) fail("{}", kByLength);
    return fixed(*times) * timeline_.count(clock);
  };
  const Values blocks = copier_.copy(node);
  copier_.resize = fixed;
  for (int i = 0; i < std::ssize(blocks); ++i)
    set(node.result(i), {blocks[i], (*found)[i].value(), clock, outer});
}

}  // namespace mlpk::stream
