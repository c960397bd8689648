// Keeps long float sums from drifting.
//
// Each addition rounds at the size of the total, so after a million equal terms a plain sum is off by
// percents. Here the running totals only ever hold a short block of terms. Every few steps they are added to
// totals with Kahan's compensation, and start again from zero. The error is then that of one block, at any
// length.
#pragma once

#include <vector>

#include "packager/kernels/simd.h"

namespace mlpk::kernels {

class LongSums {
 public:
  struct Blocking {
    int64_t longest_plain;  // terms; a sum that cannot have more gets no code at all
    int64_t block;
  };
  static constexpr Blocking kReduction = {256, 16};
  // A tile's registers are all taken, so it goes through the stack, and seldom.
  static constexpr Blocking kProduct = {8192, 128};

  // `totals` are variables, each of which is to get at most `terms` terms. Integers need nothing.
  LongSums(const Simd& simd, std::vector<Expr> totals, int64_t terms, Blocking blocking);

  // After each round in which the totals have got up to `terms` more.
  void step(int64_t terms = 1) const;

  // Ends the current block at once, as for totals that have been set to a large value.
  void end_block() const;

  // Leaves the whole sums in the totals.
  void finish() const;

 private:
  enum Part : uint8_t { Compensated, Excess, Plain, PartCount };
  Dim position(size_t total, Part part) const;

  const Simd& simd_;
  std::vector<Expr> totals_;  // none if the sums are short
  int64_t block_;
  Expr parts_;  // [total][part][lane]
  Expr terms_;  // in the current block
};

}  // namespace mlpk::kernels
