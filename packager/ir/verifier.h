// The check that runs on every imported graph, and after each pass.
#pragma once

#include "packager/ir/function.h"

namespace mlpk::ir {

// Throws InternalError if a value or symbol is used outside its scope, or a node breaks the rules of op.h.
void verify(const Graph& graph);
void verify(const Module& module);

}  // namespace mlpk::ir
