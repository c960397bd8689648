// The epilogue of the vector kernels of quantised layers: from i32 sums to stored bytes.
#pragma once

#include "packager/kernels/quantized.h"

namespace mlpk::kernels {

constexpr kir::Type kWords{DType::I32, kir::Type::Form::Vector};

// Channels are padded to this many, which every variant's lanes divide.
constexpr int64_t kQuantizedPanel = 16;

inline Expr words(const char* function, std::vector<Expr> arguments) {
  return kir::call(kWords, function, std::move(arguments));
}
inline Expr load_words(const Expr& pointer, const Dim& at) {
  return words("mlpk_qload", {offset(pointer, at)});
}
inline Expr splat_word(int64_t value) { return words("mlpk_qsplat", {word(value)}); }

class Requantizer {
 public:
  // With no requantisation, it stores the sums.
  Requantizer(Kernel& kernel, const std::optional<ir::Requantization>& output, int64_t channels);

  // The constants of the channels from `channel` on, one a lane.
  struct Factors {
    Expr mantissa;  // or the bits of the float
    Expr right;
    Expr left;
  };
  Factors factors(const Dim& channel) const;

  Expr scale(const Expr& sums, const Factors& factors) const;  // with the zero point, not yet clamped
  void store(const Dim& position, const Expr& scaled, int64_t count) const;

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
