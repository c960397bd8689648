#include "packager/kernels/requantize.h"

#include <algorithm>
#include <bit>

#include "formats/base/checked.h"

namespace mlpk::kernels {

Requantizer::Requantizer(Kernel& kernel, const std::optional<ir::Requantization>& output, int64_t channels)
    : kernel_(kernel), output_(output), padded_(round_up(channels, kQuantizedPanel)) {
  kernel.include("mlpk_quantized.h");
  if (!output) return;
  int least = kRectified;
  for (const ir::Multiplier multiplier : output->multipliers) {
    if (multiplier.mantissa != 0) least = std::min(least, -multiplier.shift);
  }
  shifts_left_ = least < 0;
  if (least >= kDown) form_ = least >= kRectified && output->low >= output->zero ? kRectified : kDown;
}

std::array<int32_t, 3> Requantizer::fields(int64_t channel) const {
  const ir::Requantization& output = output_.value();
  if (output.rounding == ir::Rounding::NearestEven) return {std::bit_cast<int32_t>(output.scale(channel))};
  const auto [mantissa, shift] = output.multiplier(channel);
  return {mantissa, std::max(-shift - form_, 0), std::max(shift, 0)};
}

Requantizer::Factors Requantizer::factors(const Dim& channel) const {
  if (!output_) return {};
  const auto count = static_cast<int64_t>(std::max(output_->multipliers.size(), output_->scales.size()));
  const auto field = [&](const char* name, int which) {
    if (count == 1) return splat_word(fields(0)[which]);
    const Expr table = kernel_.constant(name, [&] {
      std::vector<int32_t> values(padded_);
      for (int64_t i = 0; i < count; ++i) values[i] = fields(i)[which];
      return words_tensor(values);
    });
    return kernel_.code().let("factor", load_words(table, channel));
  };
  if (output_->rounding == ir::Rounding::NearestEven) return {field("scales", 0)};
  return {field("mantissas", 0), field("shifts", 1), shifts_left_ ? field("raises", 2) : Expr()};
}

Expr Requantizer::scale(const Expr& sums, const Factors& factors) const {
  if (!output_) return sums;
  const Expr zero = word(output_->zero);
  if (output_->rounding == ir::Rounding::NearestEven) {
    const Expr real = kir::call(kir::kVector, "mlpk_vfrom_int", {sums});
    return words("mlpk_qround",
                 {real * kir::call(kir::kVector, "mlpk_vfrom_bits", {factors.mantissa}), zero});
  }
  constexpr std::array kFunctions = {"mlpk_qscale", "mlpk_qscale_down", "mlpk_qscale_rectified"};
  const Expr raised = factors.left ? words("mlpk_qshift_left", {sums, factors.left}) : sums;
  return words(kFunctions[form_], {raised, factors.mantissa, factors.right, zero});
}

void Requantizer::store(const Dim& position, const Expr& scaled, int64_t count) const {
  const Expr address = offset(kernel_.result().pointer, position);
  kernel_.code().run(output_
                         ? kir::call(kir::kVoid, "mlpk_qstore_bytes",
                                     {address, scaled, word(output_->low), word(output_->high), Dim(count)})
                         : kir::call(kir::kVoid, "mlpk_qstore", {address, scaled, Dim(count)}));
}

}  // namespace mlpk::kernels
