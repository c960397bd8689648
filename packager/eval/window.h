// The geometry that convolution and pooling share.
#pragma once

#include <functional>

#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {

// For each tap in row-major order, visits every pair of an input pixel and the output pixel that reads it
// through that tap. Pixels are numbered over [N, spatial...] of the call's first operand and its result.
void for_each_tap(const ir::Window& window, const Extents& taps, const Call& call,
                  const std::function<void(int64_t tap, int64_t input, int64_t output)>& visit);

}  // namespace mlpk::eval
