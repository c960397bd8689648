// Seeded random choices and data that are the same with every standard library.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <random>

#include "formats/tensor/tensor.h"
#include "packager/ir/forest.h"

namespace mlpk::testing {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // From low to high, both included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  int below(int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  ir::Axes permutation(int rank);

  // Floats are eighths from -2 to 2, so ties are common. Integers are small. With `extremes`, some of the
  // elements are the type's limits, and for floats NaN.
  Tensor tensor(DType dtype, const Extents& shape, bool extremes = false);

  // Valid for an axis of this size, negative ones included.
  Tensor indices(DType dtype, const Extents& shape, int64_t size);

  // With every kind of test, shared subtrees, and leaves of any number of votes.
  std::shared_ptr<ir::Forest> forest(int64_t features, int trees, int depth, int targets);

 private:
  int32_t add_tree(ir::Forest& forest, int64_t features, int depth);

  std::mt19937_64 engine_;
};

}  // namespace mlpk::testing
