// Elementwise functions and activations, decomposed into primitives. They take f32 or f64 unless they say so.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

ir::Value relu(ir::Builder& b, ir::Value x);                           // any number
ir::Value leaky_relu(ir::Builder& b, ir::Value x, ir::Operand slope);  // any number
ir::Value elu(ir::Builder& b, ir::Value x, double alpha);
ir::Value hard_sigmoid(ir::Builder& b, ir::Value x, double alpha, double beta);
ir::Value hard_swish(ir::Builder& b, ir::Value x);
ir::Value softplus(ir::Builder& b, ir::Value x);
ir::Value swish(ir::Builder& b, ir::Value x, double alpha);  // x * sigmoid(alpha * x)
ir::Value gelu(ir::Builder& b, ir::Value x);
ir::Value gelu_tanh(ir::Builder& b, ir::Value x);
// The logarithm. That of a softmax's divisor keeps its digits near 0, where one class is all but certain.
ir::Value log(ir::Builder& b, ir::Value x);
ir::Value log_softmax(ir::Builder& b, ir::Value x, int axis);

// The running sum or product along an axis. An exclusive one leaves out each position's own element.
ir::Value accumulate(ir::Builder& b, ir::Reduction combine, ir::Value x, int axis, bool exclusive,
                     bool backwards);

ir::Value log_cumulative_sum_exp(ir::Builder& b, ir::Value x, int axis);

ir::Value is_nan(ir::Builder& b, ir::Value x);
ir::Value sign(ir::Builder& b, ir::Value x);                    // any number; NaN stays
ir::Value floor_mod(ir::Builder& b, ir::Value x, ir::Value y);  // any number; has the divisor's sign

ir::Value tan(ir::Builder& b, ir::Value x);
ir::Value asin(ir::Builder& b, ir::Value x);
ir::Value acos(ir::Builder& b, ir::Value x);
ir::Value sinh(ir::Builder& b, ir::Value x);
ir::Value cosh(ir::Builder& b, ir::Value x);
ir::Value asinh(ir::Builder& b, ir::Value x);
ir::Value acosh(ir::Builder& b, ir::Value x);
ir::Value atanh(ir::Builder& b, ir::Value x);

}  // namespace mlpk::ops
