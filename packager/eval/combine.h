// The reductions of op.h on one pair of values of a domain (see elements.h).
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "packager/ir/op.h"

namespace mlpk::eval {

// The type in which + - and * on a T wrap.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;

template <class T>
T combine(ir::Reduction reduction, T a, T b) {
  switch (reduction) {
    case ir::Reduction::Sum: return static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b);
    case ir::Reduction::Product: return static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b);
    case ir::Reduction::Min: return a < b || std::isnan(a) ? a : b;
    case ir::Reduction::Max: return a > b || std::isnan(a) ? a : b;
    case ir::Reduction::Replace: break;
  }
  return b;
}

template <class T>
T identity(ir::Reduction reduction, DType dtype) {
  const T infinity = std::numeric_limits<T>::infinity();
  switch (reduction) {
    case ir::Reduction::Product: return 1;
    case ir::Reduction::Min: return is_float(dtype) ? infinity : static_cast<T>(max_value(dtype));
    case ir::Reduction::Max: return is_float(dtype) ? -infinity : static_cast<T>(min_value(dtype));
    default: return 0;
  }
}

}  // namespace mlpk::eval
