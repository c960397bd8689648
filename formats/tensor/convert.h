// Changing a tensor's element type without changing what it says, and cutting and joining tensors.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "formats/tensor/tensor.h"

namespace mlpk {

struct Converted {
  Tensor tensor;
  std::optional<int64_t>
      misfit;  // the first element that the type cannot hold; then `tensor` is not complete
};

// A float is rounded to the nearest of a narrower type, but may not overflow. All else must stay exact.
// Numbers that were `written` in decimal may also round from integers to floats, and those that float64 may
// already have rounded do not become integers.
Converted convert(const Tensor& tensor, DType dtype, bool written = false);

// The given positions along an axis.
Tensor take(const Tensor& tensor, int axis, std::span<const int64_t> positions);

// The parts differ in no other axis. The result has their first `size` positions.
Tensor concatenate(std::span<const Tensor> given, int axis, int64_t size);

// "[0,7]"
std::string position_text(std::span<const int64_t> shape, int64_t index);

}  // namespace mlpk
