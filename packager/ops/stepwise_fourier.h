// Real Fourier transforms that round each step as KISS FFT does, which TensorFlow Lite Micro uses. They take
// f32, or i16 or i32 as fixed point. There each stage divides by its radix, so that nothing grows.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// [rows, n] -> [rows, n / 2 + 1, 2], for a power of two n of at least 4.
ir::Value stepwise_real_fourier(ir::Builder& b, ir::Value x);

// The other way. Floats are not divided by n.
ir::Value stepwise_inverse_real_fourier(ir::Builder& b, ir::Value spectrum);

}  // namespace mlpk::ops
