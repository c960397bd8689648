// How a kernel computes its call on one instruction set. A generator offers it, lower/ picks it, and the
// generator then writes what it says.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mlpk::kernels {

// The results that stay in registers together: some rows, or pixels, by some vectors.
struct Tile {
  int rows = 0;
  int vectors = 0;
};

// An algorithm leaves what it has no use for as it is here.
struct Schedule {
  std::string_view algorithm;
  std::string_view weights;  // their layout, which is the same for every variant
  Tile tile;
  Tile second_tile;         // of an attention's second product
  int64_t tile_lines = 1;   // of an image, that one tile spans
  int64_t block_rows = 0;   // that stay in the cache together
  int64_t block_lines = 1;  // of an image, that one block spans
  int64_t depth_parts = 1;  // a deep sum is taken in these many passes
  int axis = -1;            // along which a map reads its vectors
};

// "conv_lines, tile 6x4, blocks of 96, weights in panels"
std::string to_string(const Schedule& schedule);

}  // namespace mlpk::kernels
