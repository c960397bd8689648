// Exporters often store a layer's weights as [columns, depth] and transpose them for its MatMul. Folding that
// would hold a second copy of the model, so large ones stay as they are and are packed from there.
#pragma once

#include "packager/ir/graph.h"

namespace mlpk::ir {

// What the value is the transposition of, if it is one large f32 matrix, perhaps with leading axes of size 1.
Value transposed_matrix(Value value);

}  // namespace mlpk::ir
