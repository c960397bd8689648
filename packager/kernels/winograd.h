// What the kernels of Winograd's method share. winograd.cpp explains it.
#pragma once

namespace mlpk::kernels {

// The most that the sum of squares of a tile's inputs may exceed that of a core, which some results' windows
// all hold. Even inputs give 9 in a square, and 36 at a corner.
inline constexpr double kMostContrast = 1024;
// Below this, squares underflow and say nothing.
inline constexpr double kLeastEnergy = 0x1p-100;

}  // namespace mlpk::kernels
