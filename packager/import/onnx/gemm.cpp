#include "packager/import/onnx/gemm.h"

namespace mlpk::import {

Value scaled(Builder& b, Value x, double factor) {
  if (factor == 1) return x;
  return b.cast(b.mul(is_float(x.dtype()) ? x : b.cast(x, DType::F64), factor), x.dtype());
}

Value general_product(Context& c) {
  Builder& b = c.builder();
  const auto matrix = [&](int index, std::string_view transposed) {
    const Value given = index == 0 && c.opset() >= 29 ? c.input(0) : c.input(index, 2);
    return c.flag_attr(transposed) && given.rank() > 1 ? b.move_axis(given, -1, -2) : given;
  };
  const Value left = matrix(0, "transA");
  const Value product = scaled(b, b.matmul(left, matrix(1, "transB")), c.float_attr("alpha", 1));
  const double beta = c.float_attr("beta", 1);
  const bool has_addend = c.has_input(2) && beta != 0;
  return has_addend ? b.reshape(b.add(product, scaled(b, c.input(2), beta)), product.shape()) : product;
}

}  // namespace mlpk::import
