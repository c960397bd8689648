// What the file of bodies needs for built-in functions: their headers, and their way to their parts.
#pragma once

#include <string>

#include "packager/lower/program.h"

namespace mlpk::emit {

// Both are empty for a program that has none.
std::string builtin_includes(const lower::Program& program);
std::string part_dispatch(const lower::Program& program);  // defines mlpk_call_part, after the bodies

}  // namespace mlpk::emit
