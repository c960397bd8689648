// What the kernels of Winograd's method share. winograd.cpp explains it.
#pragma once

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// The most that the sum of squares of a tile's inputs may exceed that of a core, which some results' windows
// all hold. Even inputs give 9 in a square, and 36 at a corner.
inline constexpr double kMostContrast = 1024;
// Below this, squares underflow and say nothing.
inline constexpr double kLeastEnergy = 0x1p-100;

// The channels of the input at a tap of a result, whose index has no channel, or zeros in the padding.
Expr pixel_at(Kernel& kernel, Index index, const Index& tap);

}  // namespace mlpk::kernels
