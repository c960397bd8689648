// Running totals that are independent, which hides the latency of combining.
//
// They also keep long float sums from drifting. Each addition rounds at the size of the total, so after a
// million equal terms a plain sum is off by percents. Here the running totals only ever hold a short block of
// terms. Every few steps they are added to totals with Kahan's compensation, and start again from zero. The
// error is then that of one block, at any length.
#pragma once

#include <vector>

#include "packager/kernels/simd.h"

namespace mlpk::kernels {

class Totals {
 public:
  struct Blocking {
    const char* name;       // of the variables
    int64_t longest_plain;  // terms; a sum that cannot have more goes without blocks
    int64_t block;
  };
  static constexpr Blocking kReduction = {"total", 256, 16};
  // A tile's registers are all taken, so it goes through the stack, and seldom.
  static constexpr Blocking kProduct = {"sum", 8192, 128};

  // Each is to get at most `terms` terms.
  Totals(const Simd& simd, ir::Reduction reduction, size_t count, const Dim& terms,
         Blocking blocking = kReduction);

  // For the caller to combine terms into. It calls step() after each round in which they have got up to
  // `terms` more.
  const Expr& operator[](size_t position) const { return totals_[position]; }
  void step(int64_t terms = 1) const;

  // Ends the current block at once, as for totals that have been set to a large value.
  void end_block() const;

  // One of these ends the reduction.
  const std::vector<Expr>& finish() const;
  Expr combined() const;  // all lanes of all totals, in every lane

 private:
  enum Part : uint8_t { Compensated, Excess, Plain, PartCount };
  Dim position(size_t total, Part part) const;

  const Simd& simd_;
  ir::Reduction reduction_;
  Blocking blocking_;
  std::vector<Expr> totals_;
  Expr parts_;  // [total][part][lane]; absent unless the sums go by blocks
  Expr terms_;  // in the current block
};

// The rounds that Simd::over() takes for this extent.
Dim rounds_over(const Simd& simd, const Dim& extent, int vectors);

}  // namespace mlpk::kernels
