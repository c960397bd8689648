// Which of the tensors on the command line is for which port.
#pragma once

#include "runtime/feed/source.h"

namespace mlpk::feed {

enum class Side : uint8_t { Inputs, Outputs };

// An argument is NAME=VALUE or VALUE. A tensor that has a port's name in its file, or as the name of its
// file, goes to that port, and other unnamed ones to the ports that are left, in order. Those that are named
// for the function's other side are passed over, so that one file can hold a whole call. Gives one slot for
// each port. Of a long table, inputs get only the first part.
std::vector<std::optional<Given>> assign(const manifest::Function& function, Side side,
                                         const Values& arguments, const Reading& reading);

// Moves every table among the slots on to its next part. False if none has one.
bool next_parts(std::vector<std::optional<Given>>& slots);

// Gives the slots all the rest of their tables too.
void read_whole(std::vector<std::optional<Given>>& slots);

}  // namespace mlpk::feed
