// The constants and the arithmetic of the quantised layers, QuantizedConv and QuantizedAdd.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "packager/ir/op.h"

namespace mlpk::ir {

// The real number mantissa * 2^(shift - 31). The mantissa is 0, or has a magnitude in [2^30, 2^31).
struct Multiplier {
  int32_t mantissa = 0;
  int shift = 0;
  bool operator==(const Multiplier&) const = default;
};

// How an i32 is scaled to another integer.
enum class Rounding : uint8_t {
  // TensorFlow Lite Micro's, by a Multiplier. A positive shift comes first, and wraps. The product with the
  // mantissa is divided by 2^31 with ties rounded up, and then by 2^-shift with ties away from zero.
  TwoStep,
  // ONNX's, by an f32. The integer is converted to f32 and multiplied, and then rounded with ties to even.
  NearestEven,
};

// From i32 sums to stored values: clamp(scaled sum + zero, low, high).
struct Requantization {
  std::vector<Multiplier> multipliers;  // for TwoStep: one, or one for each position on the last axis
  int32_t zero = 0;
  int32_t low = 0;
  int32_t high = 0;
  DType dtype = DType::I8;
  Rounding rounding = Rounding::TwoStep;
  std::vector<float> scales;  // for NearestEven, likewise

  Multiplier multiplier(int64_t channel) const { return multipliers[multipliers.size() == 1 ? 0 : channel]; }
  float scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  bool operator==(const Requantization&) const = default;
};

// Each sum is the bias plus the products of (weights - weight zero) with (input - zero), as for Conv. So the
// padding stands for the real number 0. A dense layer has its rows in N.
struct QuantizedFilter {
  Tensor weights;             // i8 or i4 [taps, taps, C / groups, M]
  std::vector<int32_t> bias;  // [M]
  int32_t zero = 0;
  Window window;
  int64_t groups = 1;
  // Without one, the result is the i32 sums. Mantissas are positive or 0.
  std::optional<Requantization> output;
  std::vector<int32_t> weight_zeros;  // [M], or none if all are 0

  int32_t weight_zero(int64_t channel) const { return weight_zeros.empty() ? 0 : weight_zeros[channel]; }
  bool is_depthwise() const { return groups > 1 && groups == weights.shape()[3] && weights.shape()[2] == 1; }
  Tensor centred_weights() const;  // less their zero points, as i16 if there are any
  bool operator==(const QuantizedFilter&) const = default;
};

// With TwoStep rounding, the result requantises the sum of both (operand - zero) << headroom, each scaled by
// its multiplier. With NearestEven, it is the f32 sum of both (operand - zero) * scale, divided by the
// output's only scale, and then rounded, offset and clamped.
struct QuantizedSum {
  struct Term {
    int32_t zero = 0;
    Multiplier multiplier;  // positive or 0, with a shift of at most 0
    float scale = 0;
    bool operator==(const Term&) const = default;
  };
  std::array<Term, 2> terms;
  int headroom = 0;
  Requantization output;
  bool operator==(const QuantizedSum&) const = default;
};

// The sizes of a QuantizedConv, for one image.
struct FilterGeometry {
  struct Axis {
    Dim input = 1;
    Dim output = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    Dim before = 0;

    // The input positions that `count` neighbouring results cover.
    int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
    bool is_identity() const {
      return taps == 1 && before == 0 && input == output && (stride == 1 || input == 1);
    }
    bool is_fixed() const { return input.is_constant() && output.is_constant() && before.is_constant(); }
  };

  Axis y;
  Axis x;
  int64_t channels = 0;
  int64_t filters = 0;

  bool is_pointwise() const { return y.is_identity() && x.is_identity(); }
};

struct Node;
FilterGeometry filter_geometry(const Node& node);

}  // namespace mlpk::ir
