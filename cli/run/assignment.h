// Which of the tensors on the command line is for which port.
#pragma once

#include "cli/run/source.h"

namespace mlpk::cli {

enum class Side : uint8_t { Inputs, Outputs };

// An argument is NAME=VALUE or VALUE. A tensor that has a port's name in its file, or as the name of its
// file, goes to that port, and other unnamed ones to the ports that are left, in order. Those that are named
// for the function's other side are passed over, so that one file can hold a whole call. Gives one slot for
// each port.
std::vector<std::optional<Given>> assign(const manifest::Function& function, Side side,
                                         const Values& arguments, const Reading& reading);

}  // namespace mlpk::cli
