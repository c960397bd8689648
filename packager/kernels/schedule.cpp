#include "packager/kernels/schedule.h"

#include <fmt/core.h>

namespace mlpk::kernels {

std::string to_string(const Schedule& s) {
  std::string text(s.algorithm);
  if (s.tile.rows > 0) text += fmt::format(", tile {}x{}", s.tile.rows, s.tile.vectors);
  if (s.tile_lines > 1) text += fmt::format(" on {} lines", s.tile_lines);
  if (s.second_tile.rows > 0) text += fmt::format(" then {}x{}", s.second_tile.rows, s.second_tile.vectors);
  if (s.axis >= 0) text += fmt::format(" from axis {}", s.axis);
  if (s.block_rows > 0) text += fmt::format(", blocks of {}", s.block_rows);
  if (s.block_lines > 1) text += fmt::format(" on {} lines", s.block_lines);
  if (s.depth_parts > 1) text += fmt::format(", depth in {} parts", s.depth_parts);
  if (!s.weights.empty()) text += fmt::format(", weights {}", s.weights);
  return text;
}

}  // namespace mlpk::kernels
