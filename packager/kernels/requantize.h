// From the i32 sums of the vector kernels of quantised layers to their results.
#pragma once

#include "formats/base/checked.h"
#include "packager/kernels/byte_tile.h"
#include "packager/kernels/quantized.h"

namespace mlpk::kernels {

// Channels are padded to this many, which every variant's lanes divide.
constexpr int64_t kQuantizedPanel = 16;

// The length of a table that a vector can be loaded from at any group's channel.
inline int64_t padded_channels(int64_t channels, int64_t groups) {
  return channels - channels / groups + round_up(channels / groups, kQuantizedPanel);
}

inline Expr load_words(const Expr& pointer, const Dim& at) {
  return words("mlpk_qload", {offset(pointer, at)});
}
inline Expr splat_word(int64_t value) { return splat(word(value)); }

class Requantizer {
 public:
  // With no requantisation, it gives the sums.
  Requantizer(Kernel& kernel, const std::optional<ir::Requantization>& output, int64_t channels,
              int64_t groups = 1);

  // The constants of the channels from `channel` on, one a lane.
  struct Factors {
    Expr mantissa;  // or the bits of the float
    Expr right;
    Expr left;
  };
  Factors factors(const Dim& channel) const;

  Expr stored(const Expr& sums, const Factors& factors) const;  // a vector of the result's type

 private:
  // Each is the amount that its function in the prelude takes off the shift.
  enum Form : uint8_t { kAny = 0, kDown = 1, kRectified = 2 };

  std::array<int32_t, 3> fields(int64_t channel) const;

  Kernel& kernel_;
  std::optional<ir::Requantization> output_;
  int64_t padded_;
  Form form_ = kAny;
  bool shifts_left_ = false;
};

}  // namespace mlpk::kernels
