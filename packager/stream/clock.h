// How many positions of a signal are known after some ticks. A tick is a position of the input or, where all
// blocks have one size, a call.
//
//   the input                          tick
//   3 taps, padded by 2 in front       tick
//   3 taps, padded by 1 at each end    tick - 1
//   4 taps at a stride of 2            (tick - 2) / 2
//
// A clock may start below 0. The positions before the first are computed like any other, and mean nothing.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "formats/size/dim.h"

namespace mlpk::stream {

class Clock {
 public:
  explicit Clock(int64_t positions_per_tick = 0);

  int64_t at(int64_t tick) const;
  ir::Dim at(const ir::Dim& tick) const;

  // It gains the same in each period.
  int64_t period() const { return std::ssize(table_); }
  int64_t gain() const { return gain_; }

  // The least and the most that it shows in its first period.
  std::pair<int64_t, int64_t> range() const;

  Clock operator+(int64_t positions) const;
  Clock operator*(int64_t factor) const;
  Clock operator/(int64_t divisor) const;  // rounds down
  Clock operator-(const Clock& other) const;
  Clock after(int64_t ticks) const;
  bool operator==(const Clock& other) const { return gain_ == other.gain_ && table_ == other.table_; }

  // Of two that run at one rate.
  friend Clock slower(const Clock& a, const Clock& b);

 private:
  Clock(int64_t period, const std::function<int64_t(int64_t)>& value, ir::Dim formula);

  std::vector<int64_t> table_;
  int64_t gain_ = 0;
  ir::Dim formula_;
};

}  // namespace mlpk::stream
