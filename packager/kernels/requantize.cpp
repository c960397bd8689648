#include "packager/kernels/requantize.h"

#include <algorithm>
#include <bit>

#include "packager/kernels/integer_vectors.h"

namespace mlpk::kernels {

Requantizer::Requantizer(Kernel& kernel, const std::optional<ir::Requantization>& output, int64_t channels,
                         int64_t groups)
    : kernel_(kernel), output_(output), padded_(padded_channels(channels, groups)) {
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

Expr Requantizer::stored(const Expr& sums, const Factors& factors) const {
  if (!output_) return sums;
  const Expr zero = word(output_->zero);
  const kir::Type type{output_->dtype, kir::Type::Form::Vector};
  if (output_->rounding == ir::Rounding::NearestEven) {
    const Expr steps = convert(sums, DType::F32) * retyped(factors.mantissa, DType::F32);
    return kir::call(type, "mlpk_vquantize_number", {steps, zero, word(output_->low), word(output_->high)});
  }
  constexpr std::array kFunctions = {"mlpk_qscale", "mlpk_qscale_down", "mlpk_qscale_rectified"};
  const Expr raised = factors.left ? words("mlpk_qshift_left", {sums, factors.left}) : sums;
  const Expr scaled = words(kFunctions[form_], {raised, factors.mantissa, factors.right, zero});
  return retyped(operate(ir::Fn::Min, {operate(ir::Fn::Max, {scaled, splat_word(output_->low)}),
                                       splat_word(output_->high)}),
                 type.dtype);
}

}  // namespace mlpk::kernels
