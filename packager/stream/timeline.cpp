#include "packager/stream/timeline.h"

#include <algorithm>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/model_limits.h"

namespace mlpk::stream {
namespace {

constexpr int64_t kAnyTick = int64_t{1} << 30;
constexpr int64_t kLeastRingBytes = 1024;

// The builder would check at each call what holds by construction.
Value part(ir::Builder& b, Value x, int axis, const Dim& start, const Dim& count) {
  ir::Slice slice{std::vector<Dim>(x.rank(), 0), ir::Ints(x.rank(), 1)};
  ir::Type type = x.type();
  slice.starts[axis] = start;
  type.shape[axis] = count;
  return b.one(slice, {x}, type);
}

}  // namespace

Timeline::Timeline(ir::Builder& b, Dim ticks, const Needs* known)
    : b_(b), ticks_(std::move(ticks)), known_(known) {
  if (known == nullptr) {
    now_ = b.bind(b.size(0), "position", 0, kAnyTick);
    return;
  }
  now_ = b.free_symbol("position", 0, known->settled + known->period - 1);
  for (const auto& [least, most] : known->rings)
    ring_lengths_.push_back(b.free_symbol(fmt::format("ring_{}", ring_lengths_.size()), least, most));
}

Dim Timeline::bound(const Dim& size, const char* name, int64_t min, int64_t max) {
  return min == max ? Dim(min) : b_.bind(b_.size(size), name, min, max);
}

void Timeline::follow(const Clock& clock, bool from_start) {
  found_.period = std::lcm(found_.period, clock.period());
  if (from_start)
    found_.settled = std::max(found_.settled, ceil_div(-clock.at(0), clock.gain()) * clock.period());
  if (found_.settled + found_.period > kAnyTick) fail("it lags by more than {} positions", kAnyTick);
}

Dim Timeline::count(const Clock& clock) {
  if (clock.period() == 1) return ticks_ * clock.gain();
  const auto found = std::ranges::find(counts_, clock + -clock.at(0), &std::pair<Clock, Dim>::first);
  if (found != counts_.end()) return found->second;
  follow(clock, false);
  const Dim size = bound(clock.at(now_ + ticks_) - clock.at(now_), "count",
                         (clock.after(ticks_.lower()) - clock).range().first,
                         (clock.after(ticks_.upper()) - clock).range().second);
  return counts_.emplace_back(clock + -clock.at(0), size).second;
}

Dim Timeline::count_from_start(const Clock& clock) {
  if (clock.at(0) >= 0) return count(clock);
  const auto found = std::ranges::find(counts_from_start_, clock, &std::pair<Clock, Dim>::first);
  if (found != counts_from_start_.end()) return found->second;
  follow(clock, true);
  const Dim size =
      bound(max(min(count(clock), clock.at(now_ + ticks_)), 0), "count", 0, count(clock).upper());
  return counts_from_start_.emplace_back(clock, size).second;
}

Dim Timeline::level(const Clock& clock) {
  follow(clock, false);
  return bound(clock.at(now_), "lag", clock.range().first, clock.range().second);
}

Value Timeline::is_early(const Clock& first, Value step) {
  if (first.at(0) >= 0) return {};
  follow(first, true);
  return b_.lt(step, b_.size(-first.at(now_)));
}

Value Timeline::masked(Value x, int axis, const Clock& first, Value fill) {
  if (first.at(0) >= 0) return x;
  return b_.select(is_early(first, b_.iota(x.dim(axis), axis, x.rank())), b_.reshape(fill, {}), x);
}

Timeline::Memory Timeline::add_state(const ir::Type& type) {
  const int input = static_cast<int>(b_.graph().signature.inputs.size());
  return {b_.input(fmt::format("{} (kept {})", b_.origin(), input), type), input};
}

Timeline::Memory Timeline::recall(Value initial) {
  Memory memory = add_state(initial.type());
  if (uniform_constant(behind_views(initial)) == 0.0) return memory;
  found_.settled = std::max<int64_t>(found_.settled, 1);
  memory.value = b_.select(b_.lt(b_.size(now_), 1.0), initial, memory.value);
  return memory;
}

// The history moves once it lies beyond its new place and the block's.
const Timeline::Ring& Timeline::ring_for(const Clock& clock, int64_t history) {
  for (const Ring& ring : rings_) {
    if (ring.history == history && ring.clock == clock) return ring;
  }
  const Dim added = count(clock);
  const int64_t most = 2 * (history + added.upper()) - 1;
  found_.rings.emplace_back(history, most);
  const Dim before =
      known_ != nullptr ? ring_lengths_.at(rings_.size()) : bound(history, "ring", history, most);
  const Dim moves = min(max(before - 2 * history - added + 1, 0), 1);
  return rings_.emplace_back(
      Ring{clock, history, before, bound(moves * history, "moved", 0, history),
           bound(before + moves * (history - before) + added, "filled", history, most)});
}

Value Timeline::through_ring(Value block, int axis, const Ring& ring) {
  const Dim added = block.dim(axis);
  ir::Type type = block.type();
  type.shape[axis] = ring.before;
  const Memory old = add_state(type);
  type.shape[axis] = ring.after;
  const Value next = b_.one(ir::Concat{axis},
                            {part(b_, old.value, axis, ring.before - ring.history, ring.moved),
                             part(b_, old.value, axis, ring.moved, ring.after - added - ring.moved), block},
                            type);
  kept_.push_back({old.input, next, true});
  return part(b_, next, axis, ring.after - added - ring.history, added + ring.history);
}

Value Timeline::with_history(Value block, int axis, const Clock& clock, int64_t history) {
  if (history == 0) return block;
  if (history > model_limits::kWindow) fail("it looks back by more than {} positions", model_limits::kWindow);
  ir::Type type = block.type();
  type.shape[axis] = history;
  if (4 * history >= block.dim(axis).upper() && type.most_bytes() >= kLeastRingBytes)
    return through_ring(block, axis, ring_for(clock + -clock.at(0), history));
  const Memory old = add_state(type);
  const Value joined = b_.concat({old.value, block}, axis);
  keep(old, part(b_, joined, axis, block.dim(axis), history));
  return joined;
}

Needs Timeline::finish() {
  if (known_ == nullptr) return found_;
  if (!now_.is_constant()) {
    const Dim then = now_ + ticks_;
    const Dim wrapped = min(then, floor_mod(then - found_.settled, found_.period) + found_.settled);
    b_.set_origin("position");
    keep(add_state({DType::U8, {now_, 0}}),
         b_.full(DType::U8, {bound(wrapped, "next_position", 0, now_.upper()), 0}, 0));
  }
  ir::Signature& signature = b_.graph().signature;
  for (const Kept& kept : kept_) {
    signature.states.push_back({kept.input, static_cast<int>(signature.outputs.size()), kept.is_ring});
    b_.output(signature.inputs[kept.input].name + " (next)", kept.next);
  }
  return found_;
}

}  // namespace mlpk::stream
