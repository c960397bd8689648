// A program as C. Nothing is decided here. code.h describes what the entry points expect of the bodies.
#pragma once

#include "packager/emit/code.h"
#include "packager/lower/program.h"

namespace mlpk::emit {

TargetCode print(const lower::Program& program);

}  // namespace mlpk::emit
