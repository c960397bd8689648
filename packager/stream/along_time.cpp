// The rules for nodes that work along the time.
#include <algorithm>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/eval/combine.h"
#include "packager/eval/known.h"
#include "packager/ir/quantized.h"
#include "packager/ir/window.h"
#include "packager/stream/pattern.h"
#include "packager/stream/rules.h"

namespace mlpk::stream {
namespace {

constexpr const char* kPaddedEnd = "it needs the end of a signal that is padded or cut there";

int64_t fixed_amount(const Dim& amount) {
  if (!amount.is_constant()) fail("where it starts depends on the length of the signal");
  return amount.constant_term();
}

// Whether a loop's body only takes each trip's own position of the signals.
bool reads_in_order(const ir::Region& body, const std::map<Value, Signal>& signals) {
  const auto is_special = [&](Value value) {
    return behind_views(value) == body.parameters[0] || signals.contains(value);
  };
  bool is_plain = std::ranges::none_of(body.results, is_special);
  walk(body, [&](const Node& node) {
    const auto* gather = node.as<ir::Gather>();
    const bool takes_own = gather != nullptr && node.inputs.size() == 2 && signals.contains(node.inputs[0]) &&
                           gather->follows[signals.at(node.inputs[0]).axis] == ir::kIndexed &&
                           behind_views(node.inputs[1]) == body.parameters[0];
    is_plain &= takes_own || (is_view(node) && !signals.contains(node.inputs[0])) ||
                std::ranges::none_of(dependencies(node), is_special);
  });
  return is_plain;
}

}  // namespace

bool Rules::along_time(const Node& node) {
  if (const auto* op = node.as<ir::Concat>(); op != nullptr && follows_time(node.types[0].shape[op->axis])) {
    concat(node);
    return true;
  }
  const auto is_signal = [&](Value value) { return signals_.contains(value); };
  if (!node.regions.empty() || !is_signal(node.inputs[0]) ||
      std::ranges::count_if(node.inputs, is_signal) > 1)
    return false;
  const Signal signal = signals_.at(node.inputs[0]);
  if (node.is<ir::Conv, ir::Pool, ir::QuantizedConv>() && signal.axis > 0 &&
      signal.axis < signal.block.rank() - 1) {
    window(node, signal);
  } else if (node.is<ir::Pad>() && signal.outer == 1) {
    pad(node, signal);
  } else if (node.is<ir::Slice>() && signal.outer == 1) {
    slice(node, signal);
  } else if (node.is<ir::Reshape>()) {
    reshape(node, signal);
  } else if (node.is<ir::Scan>() && node.as<ir::Scan>()->axis == signal.axis && signal.outer == 1) {
    scan(node, windows_.plain(signal));
  } else {
    return false;
  }
  return true;
}

void Rules::window(const Node& node, const Signal& signal) {
  const int spatial = signal.axis - 1;
  const DType dtype = signal.block.dtype();
  const auto* pool = node.as<ir::Pool>();
  const auto* layer = node.as<ir::QuantizedConv>();
  const ir::SlidingWindow old(node);
  const Value fill = pool != nullptr ? b_.scalar(dtype, eval::identity<double>(pool->combine, dtype))
                                     : b_.scalar(dtype, layer != nullptr ? layer->filter->zero : 0);
  Signal result = windows_.open(
      signal, {old.span(spatial, 1), old.op.strides[spatial], fixed_amount(old.op.before[spatial]), fill});

  ir::Op op = node.op;
  const std::span<Dim> before = ir::sizes_in(op);
  before[spatial] = 0;
  for (Dim& amount : before) amount = copier_.resize(amount);
  Values operands = copier_.at(node.inputs);
  operands[0] = result.block;
  ir::Type type = copier_.sized(node.types[0]);
  type.shape[signal.axis] = timeline_.count(result.clock);
  result.block = b_.one(std::move(op), operands, type);
  set(node.result(), result);
}

void Rules::pad(const Node& node, Signal signal) {
  const Value fill = copier_.at(node.inputs[1]);
  if (signal.padding > 0 && !is_same_fill(signal.fill, fill)) signal = windows_.plain(signal);
  std::vector<Dim> before = node.as<ir::Pad>()->before;
  std::vector<Dim> after(before.size(), 0);
  const int64_t added = fixed_amount(std::exchange(before[signal.axis], 0));
  for (int axis = 0; axis < std::ssize(before); ++axis) {
    before[axis] = copier_.resize(before[axis]);
    if (axis != signal.axis)
      after[axis] = copier_.resize(node.types[0].shape[axis]) - signal.block.dim(axis) - before[axis];
  }
  signal.block = b_.pad(signal.block, before, after, fill);
  signal.padding += std::max<int64_t>(added, 0);
  signal.fill = fill;
  set(node.result(), windows_.sliced(signal, std::max<int64_t>(-added, 0), 1));
}

// Whether the signal so far is what a call on the input so far would give.
bool Rules::ends_on_time(Value old, const Signal& signal) const {
  const int64_t first = ceil_div(time_.min, unit_);
  for (int64_t tick = first; tick < first + signal.clock.period(); ++tick) {
    if (old.dim(signal.axis).substitute([&](const ir::Symbol& symbol) {
          return symbol == time_ ? Dim(tick * unit_) : Dim(symbol);
        }) != signal.clock.at(tick))
      return false;
  }
  return true;
}

// From `start`, which is a fixed distance before the end.
Value Rules::last_positions(Value old, const Signal& signal, const Dim& start) {
  const std::optional<int64_t> count = (old.dim(signal.axis) - start).constant();
  if (!count) fail("it takes a fixed part of the signal, and not its end");
  if (signal.padding > 0 || signal.outer != 1 || !ends_on_time(old, signal)) fail("{}", kPaddedEnd);
  const Value all = timeline_.with_history(signal.block, signal.axis, signal.clock, *count);
  return b_.slice(all, signal.axis, signal.block.dim(signal.axis), *count);
}

void Rules::slice(const Node& node, Signal signal) {
  auto [starts, steps] = *node.as<ir::Slice>();
  const Dim start = std::exchange(starts[signal.axis], 0);
  ir::Shape shape = copier_.sized(node.types[0]).shape;
  starts = copier_.sized({.shape = starts}).shape;
  if (steps[signal.axis] < 0) fail("it reverses or reflects the signal");
  if (!follows_time(node.types[0].shape[signal.axis])) {
    copier_.set(node.result(), b_.slice(last_positions(node.inputs[0], signal, start), starts, steps, shape));
    latest_.insert(node.result());
    return;
  }
  const int64_t step = std::exchange(steps[signal.axis], 1);
  shape[signal.axis] = signal.block.dim(signal.axis);
  signal.block = b_.slice(signal.block, starts, steps, shape);
  set(node.result(), windows_.sliced(signal, fixed_amount(start), step));
}

// What follows the signal never comes.
void Rules::concat(const Node& node) {
  const auto is_signal = [&](Value value) { return signals_.contains(value); };
  if (std::ranges::count_if(node.inputs, is_signal) > 1) fail("it puts one signal after another");
  const auto own = std::ranges::find_if(node.inputs, is_signal);
  Signal signal = signals_.at(*own);
  if (signal.outer != 1) fail("a reshape has joined the time with an axis before it");
  for (auto part = own; part != node.inputs.begin();) {
    const Value fill = behind_views(copier_.at(*--part));
    if (fill.type().size() != 1) fail("what it puts before the signal is not one repeated number");
    if (signal.padding > 0 && !is_same_fill(signal.fill, fill)) signal = windows_.plain(signal);
    signal.padding += fixed_amount(part->dim(signal.axis));
    signal.fill = b_.reshape(fill, {});
  }
  set(node.result(), signal);
}

// The time may take in the axes after it, or give some of itself to them.
void Rules::reshape(const Node& node, Signal signal) {
  const std::span<const Dim> from = node.inputs[0].shape();
  const std::span<const Dim> to = node.types[0].shape;
  const int axis = time_axis(node.types[0].shape, time_);
  const std::optional<Dim> outer =
      axis < 0 ? std::nullopt
               : exact_div(ir::product(from.first(signal.axis)) * signal.outer, ir::product(to.first(axis)));
  if (!outer) fail("it spreads the time over several axes");
  const Dim each_before = ir::product(from.subspan(signal.axis + 1));
  const Dim each_after = ir::product(to.subspan(axis + 1));
  if (each_before != each_after) {
    if (!each_before.is_constant() || !each_after.is_constant())
      fail("it joins the time with a free dimension");
    const int64_t common = std::gcd(each_before.upper(), each_after.upper());
    const int64_t group = each_after.upper() / common;
    if (group > 1) {
      signal = windows_.open(signal, {group, group});
      signal.block = b_.slice(signal.block, signal.axis, 0, timeline_.count(signal.clock) * group);
    }
    signal.padding *= each_before.upper() / common;
    signal.clock = signal.clock * (each_before.upper() / common);
  }
  if (*outer != 1 && signal.padding > 0) fail("it joins a padded signal with an axis before it");
  ir::Shape shape = copier_.sized(node.types[0]).shape;
  shape[axis] = copier_.resize(*outer) * timeline_.count(signal.clock);
  set(node.result(),
      {b_.reshape(signal.block, shape), axis, signal.clock, *outer, signal.padding, signal.fill});
}

void Rules::scan(const Node& node, const Signal& signal) {
  const auto [combine, axis] = *node.as<ir::Scan>();
  const Value nothing =
      b_.scalar(signal.block.dtype(), eval::identity<double>(combine, signal.block.dtype()));
  ir::Shape shape = signal.block.shape();
  const Dim count = std::exchange(shape[axis], 1);
  const Timeline::Memory total = timeline_.recall(b_.broadcast(nothing, shape));
  const Value all = b_.scan(
      combine, b_.concat({total.value, timeline_.masked(signal.block, axis, signal.clock, nothing)}, axis),
      axis);
  timeline_.keep(total, b_.slice(all, axis, count, 1));
  set(node.result(), {b_.slice(all, axis, 1, count), axis, signal.clock});
}

void Rules::gather(const Node& node, const Signal& signal) {
  const ir::Axes& follows = node.as<ir::Gather>()->follows;
  const size_t position = std::count(follows.begin(), follows.begin() + signal.axis + 1, ir::kIndexed);
  const Value indices = node.inputs[position];
  for (const Value other : std::span(node.inputs).subspan(1)) {
    if (other != indices && (signals_.contains(other) || lost_.contains(other)))
      fail("its indices for two axes follow the time");
  }
  Values operands = copier_.at(node.inputs);
  ir::Type type = copier_.sized(node.types[0]);
  if (const auto index = eval::Known().sizes(indices);
      index && index->size() == 1 && !follows_time(indices.type().size())) {
    const Dim& start = index->front();
    operands[0] = last_positions(node.inputs[0], signal,
                                 start.upper() < 0 ? start + node.inputs[0].dim(signal.axis) : start);
    operands[position] = b_.full(indices.dtype(), indices.shape(), 0);
    copier_.set(node.result(), b_.one(node.op, operands, type));
    latest_.insert(node.result());
    return;
  }

  const std::optional<Pattern> pattern = find_pattern(graph_, indices, time_, for_patterns_);
  if (!pattern) fail("the positions that it takes do not advance evenly from the start");
  const auto [low, high] =
      std::ranges::minmax(std::span(pattern->first.data<int64_t>(), pattern->first.size()));
  Signal result = windows_.open(signal, {high - low + 1, pattern->advance, -low});
  const Value first = b_.unsqueeze(b_.constant(pattern->first), 0);
  const Value starts =
      b_.mul(b_.iota(timeline_.count(result.clock), 0, first.rank()), static_cast<double>(pattern->advance));
  result.clock = result.clock * pattern->first.shape()[0];
  result.axis = pattern->axis;
  ir::Shape shape = ir::to_shape(pattern->first.shape());
  shape[0] = type.shape[result.axis] = timeline_.count(result.clock);
  operands[0] = result.block;
  operands[position] = b_.move_axis(
      b_.reshape(b_.add(b_.sub(first, static_cast<double>(low)), starts), shape), 0, result.axis);
  result.block = b_.one(node.op, operands, type);
  set(node.result(), result);
}

// A loop with a trip for each position. Trips before position 0 leave what it carries as it is.
void Rules::recur(const Node& node, const Values& operands) {
  const ir::Region& body = node.regions[0];
  std::map<Value, Signal> aligned;
  const Clock clock = align(operands, aligned);
  const auto is_signal = [&](Value value) { return aligned.contains(value); };
  if (!runs_to_capacity(node) || std::ranges::any_of(node.inputs, is_signal) ||
      aligned.begin()->second.outer != 1 || !reads_in_order(body, aligned))
    fail(
        "its steps do not simply take the positions in order; a layer that runs backwards needs the whole "
        "signal");
  const auto fixed = std::exchange(copier_.resize, {});
  copier_.resize = [&](const Dim& size) {
    if (follows_time(size)) fail("its steps depend on the length of the signal");
    return fixed(size);
  };

  const auto memories = mapped<Timeline::Memory>(std::span(node.inputs).subspan(2), [&](Value initial) {
    return timeline_.recall(copier_.at(initial));
  });
  const Values carried = mapped<Value>(memories, &Timeline::Memory::value);
  const Values all = b_.repeat(timeline_.count(clock), carried, [&](const Values& parameters) {
    Values next = copier_.copy(body, parameters);
    const Value waits = timeline_.is_early(clock, parameters[0]);
    for (size_t i = 1; waits && i < parameters.size(); ++i)
      next[i] = b_.select(waits, parameters[i], next[i]);
    return Values(next.begin() + 1, next.end());
  });
  copier_.resize = fixed;

  const bool is_on_time =
      std::ranges::all_of(aligned, [&](const auto& one) { return ends_on_time(one.first, one.second); });
  lost_[node.result()] = {&node, "its count of steps is used"};
  for (int i = 0; i < std::ssize(all); ++i) {
    const Value old = node.result(i + 1);
    if (i >= std::ssize(memories)) {
      set(old, {all[i], 0, clock});
      continue;
    }
    timeline_.keep(memories[i], all[i]);
    copier_.set(old, all[i]);
    latest_.insert(old);
    if (!is_on_time) lost_[old] = {&node, kPaddedEnd};
  }
}

}  // namespace mlpk::stream
