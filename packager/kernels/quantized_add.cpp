// The sum of two quantised tensors, a vector at a time.
#include "packager/kernels/expression.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/requantize.h"

namespace mlpk::kernels {
namespace {

Expr scaled_term(const Expr& centred, ir::Multiplier multiplier, int headroom) {
  // The operand with the larger scale is halved, which is exact.
  if (multiplier.mantissa == 1 << 30 && headroom + multiplier.shift > 0)
    return words("mlpk_qshift_left", {centred, splat_word(headroom + multiplier.shift - 1)});
  const int less = multiplier.shift < 0 ? 1 : 0;
  return words(less == 1 ? "mlpk_qscale_down" : "mlpk_qscale",
               {words("mlpk_qshift_left", {centred, splat_word(headroom)}), splat_word(multiplier.mantissa),
                splat_word(-multiplier.shift - less), word(0)});
}

Expr real(const Expr& centred, float scale) {
  return convert(centred, DType::F32) * splat(kir::number(DType::F32, scale));
}

Expr add_lanes(Kernel& kernel, const Requantizer& requantizer, const Dim& position, const Dim& count) {
  const auto& [terms, headroom, output] = *kernel.anchor().as<ir::QuantizedAdd>()->sum;
  std::array<Expr, 2> centred;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Expr bytes = load_vector(offset(kernel.memory(kernel.anchor().inputs[i]).pointer, position), count,
                                   kernel.width());
    centred[i] = kernel.code().let("operand", convert(bytes, DType::I32) - splat_word(terms[i].zero));
  }
  if (output.rounding == ir::Rounding::NearestEven) {
    const Expr sum = real(centred[0], terms[0].scale) + real(centred[1], terms[1].scale);
    return words("mlpk_vquantize_number", {sum / splat(kir::number(DType::F32, output.scale(0))),
                                           word(output.zero), word(output.low), word(output.high)});
  }
  const Expr sum = kernel.code().let("sum", scaled_term(centred[0], terms[0].multiplier, headroom) +
                                                scaled_term(centred[1], terms[1].multiplier, headroom));
  return requantizer.stored(sum, requantizer.factors(0));
}

}  // namespace

void quantized_add(Kernel& kernel) {
  if (kernel.is_small()) {
    shared_quantized_add(kernel);
    return;
  }
  constexpr int64_t kPiece = 4096;  // elements in a task
  constexpr int64_t kOperations = 40;
  kir::Builder& code = kernel.code();
  const Dim size = kernel.anchor().types[0].size();
  const int64_t width = kernel.width();
  const Requantizer requantizer(kernel, kernel.anchor().as<ir::QuantizedAdd>()->sum->output, 1);
  const auto add = [&](const Dim& position, const Dim& count) {
    code.run(store_vector(offset(kernel.result().pointer, position),
                          add_lanes(kernel, requantizer, position, count), count, kernel.width()));
  };
  kernel.tasks(ceil_div(size, kPiece), size * kOperations, [&](const Dim& task) {
    const Dim length = code.index("length", ir::min(size - task * kPiece, kPiece));
    const Dim vectors = code.index("vectors", floor_div(length, width));
    code.loop("i", vectors, [&](const Dim& i) { add(task * kPiece + i * width, width); });
    if (floor_mod(size, width) == 0) return;
    code.when(less(Expr(vectors * width), length),
              [&] { add(task * kPiece + vectors * width, length - vectors * width); });
  });
}

}  // namespace mlpk::kernels
