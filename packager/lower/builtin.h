// The memory and the steps of a built-in function, with those of the parts that it drives.
//
//   arena   | its own workspace | the running part's arena | what the parts store |
//   kept    | its own bytes | what the parts store |          in place of the above, if it keeps any
#pragma once

#include "packager/lower/program.h"

namespace mlpk::lower {

// It is the last of the program's functions.
void lay_out_builtin(Function& builtin, const Program& program);

}  // namespace mlpk::lower
