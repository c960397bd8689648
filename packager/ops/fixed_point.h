// Functions of 32-bit fixed-point numbers, step for step as TFLite's integer kernels define them, since
// every rounding shows in the result. Qn is an i32 with n integer bits, and so 31 - n fractional ones.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops::fixed {

// A positive i32 shifted left until bit 30 is set, and by how much.
struct Normalized {
  ir::Value mantissa;
  ir::Value shift;
};
Normalized normalize(ir::Builder& b, ir::Value x);

// Qn of at most 0, for n up to 5 -> Q0
ir::Value exp_of_negative(ir::Builder& b, ir::Value x, int integer_bits);

// Q4 -> Q0
ir::Value logistic(ir::Builder& b, ir::Value x);
ir::Value tanh(ir::Builder& b, ir::Value x);

// Of a mantissa from normalize(), read as a number in [1, 2) -> Q0
ir::Value reciprocal(ir::Builder& b, ir::Value mantissa);

// Q12 of at least 1 -> Q5
ir::Value log(ir::Builder& b, ir::Value x);

// x * 2^bits / sqrt(n), for integers x and n >= 0.
ir::Value divide_by_root(ir::Builder& b, ir::Value x, ir::Value n, int bits);

// Integers that count steps of 1 / (3 * 4096) -> i16 with 15 fractional bits, by interpolating in a table.
ir::Value logistic16(ir::Builder& b, ir::Value x);
ir::Value tanh16(ir::Builder& b, ir::Value x);

}  // namespace mlpk::ops::fixed
