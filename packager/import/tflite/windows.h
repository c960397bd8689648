// Where the window of a convolution or a pool lies.
#pragma once

#include "packager/import/tflite/context.h"
#include "packager/ops/window.h"

namespace mlpk::import::lite {

// From the options padding, stride_h and stride_w.
ops::WindowSpec window_options(const Context& c, Ints taps);

// SAME or VALID, by the format's number.
void set_padding(ops::WindowSpec& spec, int padding);

}  // namespace mlpk::import::lite
