// A value that runs along time, and the windows through which nodes read it.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "packager/stream/timeline.h"

namespace mlpk::stream {

struct Signal {
  Value block;
  int axis = 0;
  Clock clock;
  Dim outer = 1;  // the axis holds this many signals, one after another

  // Positions of `fill` that come before those that the clock counts. They wait for a window, which can read
  // them without delay.
  int64_t padding = 0;
  Value fill;
};

// Result y takes `span` positions from y * stride - before on. Those below 0 are the scalar `fill`.
struct Reach {
  int64_t span = 1;
  int64_t stride = 1;
  int64_t before = 0;
  Value fill;
};

class Windows {
 public:
  Windows(ir::Builder& b, Timeline& timeline) : b_(b), timeline_(timeline) {}

  // The clock of results that are computed as soon as they can be.
  static Clock earliest(const Signal& signal, const Reach& reach = {});

  // A block that starts with the first position which this call's results take, and their clock.
  Signal open(Signal signal, Reach reach, const std::optional<Clock>& results = std::nullopt);

  // Every `stride`th position from `start` on.
  Signal sliced(Signal signal, int64_t start, int64_t stride);

  // With its padding in its blocks, and delayed to this clock.
  Signal plain(const Signal& signal, const std::optional<Clock>& clock = std::nullopt);

 private:
  Value joined(Value block, int axis, const Clock& clock, int64_t history, Value fill);
  Value joined_as_bytes(Value block, int axis, const Clock& clock, int64_t history, Value fill);

  ir::Builder& b_;
  Timeline& timeline_;
  std::map<std::tuple<Value, int64_t, int64_t, bool>, Value> histories_;  // see joined()
};

// Whether two scalars are known to be equal.
bool is_same_fill(Value a, Value b);

}  // namespace mlpk::stream
