// What the generators of quantised layers share.
//
// A target with vectors gets a kernel for each layer, unrolled for its sizes. One that is_small() gets
// calls of a few routines that all layers share, to spare its flash.
#pragma once

#include "packager/ir/quantized.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// The shared routines allow plan::Options::overlap.
void shared_quantized_conv(Kernel& kernel);
void shared_quantized_add(Kernel& kernel);

// The biases for a kernel that multiplies the weights by (input + offset), padded to `count`.
std::vector<int32_t> offset_biases(const ir::QuantizedFilter& filter, int32_t offset, int64_t count);

Tensor words_tensor(const std::vector<int32_t>& words);

// The multiplication and the addition that each of the layer's weights takes for each pixel.
Dim quantized_work(const ir::Node& conv);

}  // namespace mlpk::kernels
