// What the front end computes once every declaration has been read and found valid.
#pragma once

#include "formats/schema/tool/generated/ir.h"

namespace mlpk::schema {

// Gives each object its index and child slots. Each hierarchy is numbered on its own, in preorder.
//
// Gives each struct and each of its fields a layout. Every scalar is aligned to its size, as on all of our
// targets; 32-bit x86, which aligns 8-byte scalars to 4, is not among them.
void derive(Schema& schema);

}  // namespace mlpk::schema
