// Graphs and modules as text, for --dump-ir and for the messages of tests.
#pragma once

#include <string>

#include "packager/ir/function.h"

namespace mlpk::ir {

// One line a node: "%3 = transpose(%2) [0,2,1] : f32[1,8,4]  # origin".
std::string to_string(const Graph& graph);
std::string to_string(const Module& module);
std::string to_string(const Require& require);  // "n <= 8"

}  // namespace mlpk::ir
