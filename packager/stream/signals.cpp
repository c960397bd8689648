#include "packager/stream/signals.h"

#include <algorithm>

#include "formats/base/error.h"
#include "packager/ops/movement.h"

namespace mlpk::stream {

bool is_same_fill(Value a, Value b) {
  return a == b || (uniform_constant(a) && uniform_constant(a) == uniform_constant(b));
}

// No result can come before the first call.
Clock Windows::earliest(const Signal& signal, const Reach& reach) {
  const Clock clock =
      (signal.clock + (signal.padding + reach.before - reach.span + reach.stride)) / reach.stride;
  return clock + -std::max<int64_t>(clock.at(0), 0);
}

// A dequantised signal keeps its history in bytes, so that its reader is still a quantised layer.
Value Windows::joined_as_bytes(Value block, int axis, const Clock& clock, int64_t history, Value fill) {
  if (const auto* transpose = block.as<ir::Transpose>()) {
    const Value inner = joined_as_bytes(block.input(0), transpose->permutation[axis], clock, history, fill);
    return inner ? b_.transpose(inner, transpose->permutation) : inner;
  }
  const auto is_scalar = [](Value parameter) { return parameter.type().size() == 1; };
  if (!block.is<ir::Dequantize>() ||
      !std::ranges::all_of(std::span(block.node->inputs).subspan(1), is_scalar))
    return {};
  ir::Values operands = block.node->inputs;
  if (fill && uniform_constant(fill) == 0.0) {
    fill =
        operands.size() > 2 ? b_.cast(operands[2], operands[0].dtype()) : b_.scalar(operands[0].dtype(), 0);
  } else if (fill) {
    fill = behind_views(fill);
    if (!fill.is<ir::Dequantize>() || !std::equal(operands.begin() + 1, operands.end(),
                                                  fill.node->inputs.begin() + 1, fill.node->inputs.end()))
      return {};
    fill = fill.input(0);
  }
  operands[0] = joined(operands[0], axis, clock, history, fill);
  return b_.one(block.node->op, operands, {block.dtype(), operands[0].shape()});
}

// History starts as zeros, so a fill of 0 need only be put into the block. Windows of one length share it.
Value Windows::joined(Value block, int axis, const Clock& clock, int64_t history, Value fill) {
  if (const Value bytes = joined_as_bytes(block, axis, clock, history, fill)) return bytes;
  const bool is_cleared = fill && uniform_constant(fill) == 0.0;
  Value& all = histories_[{block, history, clock.at(0), is_cleared}];
  if (!all)
    all = timeline_.with_history(is_cleared ? timeline_.masked(block, axis, clock, fill) : block, axis, clock,
                                 history);
  return fill && !is_cleared ? timeline_.masked(all, axis, clock + -history, fill) : all;
}

Signal Windows::open(Signal signal, Reach reach, const std::optional<Clock>& results) {
  if (signal.outer != 1) fail("a reshape has joined the time with an axis before it");
  if (signal.padding > 0 && reach.before > 0 && !is_same_fill(signal.fill, reach.fill))
    signal = plain(signal);
  const Clock clock = results.value_or(earliest(signal, reach));
  const int64_t before = reach.before + signal.padding;
  const Value fill = before <= 0 ? Value() : signal.padding > 0 ? signal.fill : reach.fill;

  // How far before the block the first window starts. A stride may take it past the block's end.
  const Clock lag = signal.clock - (clock * reach.stride + -before);
  const int64_t history = std::max<int64_t>(lag.range().second, 0);
  const Value all = ops::pad_with(b_, joined(signal.block, signal.axis, signal.clock, history, fill),
                                  signal.axis, 0, std::max<int64_t>(-lag.range().first, 0));
  const Dim start = history - timeline_.level(lag);
  return {b_.slice(all, signal.axis, start, all.dim(signal.axis) - start), signal.axis, clock};
}

Signal Windows::sliced(Signal signal, int64_t start, int64_t stride) {
  if (stride == 1 && signal.outer == 1) {
    signal.clock = signal.clock + std::min<int64_t>(signal.padding - start, 0);
    signal.padding = std::max<int64_t>(signal.padding - start, 0);
    return signal;
  }
  signal = open(signal, {.stride = stride, .before = -start});
  signal.block = b_.slice(signal.block, signal.axis, 0, timeline_.count(signal.clock), stride);
  return signal;
}

Signal Windows::plain(const Signal& signal, const std::optional<Clock>& clock) {
  if (signal.padding == 0 && clock.value_or(signal.clock) == signal.clock) return signal;
  Signal late = open(signal, {}, clock);
  late.block = b_.slice(late.block, late.axis, 0, timeline_.count(late.clock));
  return late;
}

}  // namespace mlpk::stream
