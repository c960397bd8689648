// The arrays that calibration computes with.
#pragma once

#include <eigen3/Eigen/Core>
#include <span>

#include "formats/tensor/tensor.h"

namespace mlpk::calibrate {

using Channels = Eigen::ArrayXf;  // a number for each channel
using Matrix = Eigen::ArrayXXf;   // by columns

// A channels-last tensor, with a column for each position.
using Positions = Eigen::Map<Matrix>;
inline Positions positions(std::span<float> x, int64_t channels) {
  return {x.data(), channels, std::ssize(x) / channels};
}

inline Tensor to_tensor(const Matrix& numbers, Extents shape) {
  return Tensor::from_bytes(DType::F32, std::move(shape), numbers.data());
}

}  // namespace mlpk::calibrate
