// What a streamed function keeps from call to call, and the sizes that follow from it.
//
// The ticks so far are a dimension of a state that has no elements. Once every clock has passed 0, only their
// place in the clocks' common period matters, so they wrap and never overflow.
//
// A short history is ordinary state, which each call copies. A long one is a ring that is never read across
// its end. Blocks are appended to it as to a cache (plan/cache.h), and when that is about to be full the
// history moves to its front:
//
//   | stale | history | block |        ->        | history | block |     free     |
//
// A call writes only where it does not read, so one that fails has changed nothing.
#pragma once

#include <vector>

#include "packager/ir/builder.h"
#include "packager/stream/clock.h"

namespace mlpk::stream {

using ir::Dim;
using ir::Node;
using ir::Value;
using ir::Values;

// Free dimensions come before all nodes. So a first run over the graph finds these, and its result is
// dropped.
struct Needs {
  int64_t settled = 0;  // the ticks after which they wrap
  int64_t period = 1;
  std::vector<std::pair<int64_t, int64_t>> rings;  // the range of each one's length
};

class Timeline {
 public:
  // A call has `ticks`. `known` is null for the first run.
  Timeline(ir::Builder& b, Dim ticks, const Needs* known);

  // The positions that this call adds.
  Dim count(const Clock& clock);
  // How many of those are not below 0.
  Dim count_from_start(const Clock& clock);
  // What a clock that gains nothing shows before this call.
  Dim level(const Clock& clock);

  // Whether the position `step` after what the clock shows before this call is below 0. Absent if it never
  // is.
  Value is_early(const Clock& first, Value step);
  // `x` with the scalar `fill` at such positions.
  Value masked(Value x, int axis, const Clock& first, Value fill);

  // The block, after the `history` positions before it. Those start as zeros.
  Value with_history(Value block, int axis, const Clock& clock, int64_t history);

  // New state, which is `initial` at the first tick. keep() gives it its next value.
  struct Memory {
    Value value;
    int input = 0;
  };
  Memory recall(Value initial);
  void keep(const Memory& memory, Value next) { kept_.push_back({memory.input, next}); }

  // Adds the states' outputs, after all others.
  Needs finish();

 private:
  struct Kept {
    int input = 0;
    Value next;
    bool is_ring = false;
  };
  struct Ring {
    Clock clock;
    int64_t history = 0;
    Dim before, moved, after;
  };

  Dim bound(const Dim& size, const char* name, int64_t min, int64_t max);
  void follow(const Clock& clock, bool from_start);
  Memory add_state(const ir::Type& type);
  const Ring& ring_for(const Clock& clock, int64_t history);
  Value through_ring(Value block, int axis, const Ring& ring);

  ir::Builder& b_;
  Dim ticks_;
  const Needs* known_;
  Needs found_;
  Dim now_;
  std::vector<Dim> ring_lengths_;
  std::vector<Ring> rings_;
  std::vector<std::pair<Clock, Dim>> counts_;
  std::vector<std::pair<Clock, Dim>> counts_from_start_;
  std::vector<Kept> kept_;
};

}  // namespace mlpk::stream
