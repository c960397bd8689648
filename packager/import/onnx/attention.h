// What the attention operators of the default and the com.microsoft domains read alike.
#pragma once

#include <optional>

#include "packager/import/onnx/context.h"

namespace mlpk::import {

// The attribute "scale", unless it is left out or is 0.
std::optional<double> read_scale(Context& c);

// RotaryEmbedding of input 0, under the node's attributes, by the angles [batch, sequence, n].
// A 3-D input is split into `heads`.
Value rotary_embedding(Context& c, Value cosines, Value sines, int64_t heads);

}  // namespace mlpk::import
