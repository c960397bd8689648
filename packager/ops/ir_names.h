// The IR's names, which every decomposition uses.
#pragma once

#include "packager/ir/builder.h"

namespace mlpk::ops {

using ir::Axes;
using ir::Builder;
using ir::Dim;
using ir::Fn;
using ir::Ints;
using ir::Operand;
using ir::Reduction;
using ir::Shape;
using ir::Value;
using ir::Values;

}  // namespace mlpk::ops
