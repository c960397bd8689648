// What the matrix products, convolutions and pools of all domains read alike.
#pragma once

#include "packager/import/onnx/context.h"
#include "packager/ops/window.h"

namespace mlpk::import {

// x * factor, in x's type.
Value scaled(Builder& b, Value x, double factor);

// alpha * A * B + beta * C, under the node's attributes.
Value general_product(Context& c);

// Reads auto_pad, pads, strides and dilations.
ops::WindowSpec read_window(Context& c, Ints taps);

// The taps of weights [M, C / groups, taps...], which kernel_shape must agree with.
Ints read_taps(Context& c, Value weights);

// What Conv makes of [N, C, spatial...] and [M, C / groups, taps...] under the node's attributes, but with
// the result's channels last. Integers under 32 bits give i32.
Value convolve_channels_last(Context& c, Value x, Value weights);

}  // namespace mlpk::import
