// Chooses and runs the generator for a call.
#pragma once

#include <string_view>

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// Writes the kernel, and returns the generator's name.
std::string_view generate(Kernel& kernel);

}  // namespace mlpk::kernels
