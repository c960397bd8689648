// Arithmetic on single elements that depend on symbols. Each function gives what the graph would compute
// for every value of the symbols, or nothing where that cannot be proved.
//
// Floats matter because exporters compute sizes in them: floor(float(height) / 3 + 1). While the integers
// involved stay below 2^24, such a value is a known fraction plus a rounding error that is too small to
// carry it across an integer, so the floor is that of the fraction.
#pragma once

#include <optional>
#include <span>

#include "formats/tensor/tensor.h"
#include "packager/ir/op.h"

namespace mlpk::eval {

// An integer or bool has denominator 1 and no error. A float is within `error` of the fraction, and equal
// to it whenever the fraction is an integer.
struct Number {
  ir::Dim numerator;
  ir::Dim denominator = 1;  // positive
  double error = 0;
  bool may_be_minus_zero = false;  // a fraction has no such sign, but a quotient by it would show it

  bool is_whole() const { return denominator == 1 && error == 0; }
};

std::optional<Number> number_at(const Tensor& tensor, int64_t index);

// `dtype` is that of the operands, apart from Select's condition.
std::optional<Number> apply(ir::Fn fn, DType dtype, std::span<const Number> operands);

std::optional<Number> cast(const Number& x, DType dtype);

}  // namespace mlpk::eval
