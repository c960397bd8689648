#pragma once

#include "packager/ir/graph.h"

namespace mlpk::ir {

// Throws InternalError if a value or symbol is used outside its scope, or a node breaks the rules of op.h.
void verify(const Graph& graph);

}  // namespace mlpk::ir
