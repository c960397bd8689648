// The algorithm is in prelude/mlpk_fourier.h.
#include <bit>
#include <cmath>
#include <numbers>

#include "packager/kernels/generators.h"

namespace mlpk::kernels {

void fourier(Kernel& kernel) {
  const ir::Value x = kernel.anchor().inputs[0];
  const int64_t count = x.dim(1).upper();
  const Expr cosines = kernel.constant("cosines", [&] {
    std::vector<double> values;
    for (int64_t left = count / 4; left >= 0; --left)
      values.push_back(
          std::sin(2 * std::numbers::pi * static_cast<double>(left) / static_cast<double>(count)));
    return Tensor::from_doubles(DType::F32, {std::ssize(values)}, values);
  });
  kernel.include("mlpk_fourier.h");
  const int64_t work = 5 * count * std::countr_zero(static_cast<uint64_t>(count));
  kernel.tasks(x.dim(0), x.dim(0) * work, [&](const Dim& row) {
    kernel.code().run("mlpk_fourier", {offset(kernel.memory(x).pointer, row * count * x.dim(2)), x.dim(2),
                                       offset(kernel.result().pointer, row * count * 2), Dim(count), cosines,
                                       kir::number(DType::F32, kernel.anchor().as<ir::Fourier>()->sign)});
  });
}

}  // namespace mlpk::kernels
