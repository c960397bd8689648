// Bounds on the elements of tensors that depend on data.
#pragma once

#include <span>

#include "packager/ir/graph.h"

namespace mlpk::eval {

// Holds every element that is not NaN. On the supported hosts a long double holds any 64-bit integer.
struct Interval {
  long double low = 0;
  long double high = 0;
  bool may_be_nan = false;

  bool operator==(const Interval&) const = default;
};

Interval whole_range(DType dtype);
Interval hull(const Interval& a, const Interval& b);
Interval interval_of(const Tensor& tensor);
Interval interval_of(const ir::Dim& dim);

// Of a value, given those of its node's inputs.
Interval evaluate_interval(ir::Value value, std::span<const Interval> inputs);

}  // namespace mlpk::eval
