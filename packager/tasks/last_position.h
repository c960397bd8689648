// A decoder's logits for its last position alone.
#pragma once

#include "packager/ir/builder.h"

namespace mlpk::tasks {

// The value at the last of the `count` positions of its axis 1. Whatever only the other positions needed is
// then dead: the product with the vocabulary, and the end of the last layer. What the graph's results need is
// sliced, and not redone.
ir::Value last_position(ir::Builder& b, ir::Value value, const ir::Dim& count);

}  // namespace mlpk::tasks
