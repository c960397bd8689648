// Which lines of its operands a call reads for a line of its result.
//
// A line is a row of an image or, where there is only one row, a position of a signal.
#pragma once

#include <optional>
#include <vector>

#include "packager/plan/plan.h"

namespace mlpk::plan {

// How a tensor lies in its buffer, if its lines follow one another.
struct LineLayout {
  ir::Dim images;
  ir::Dim lines;  // of an image
  ir::Dim line_bytes;
  bool operator==(const LineLayout&) const = default;
};

// Line y takes the lines from y * stride - before on, `span` of them, of the same image.
struct Reach {
  int64_t stride = 1;
  int64_t before = 0;
  int64_t span = 1;
  auto operator<=>(const Reach&) const = default;
};

struct LineUse {
  struct Read {
    int buffer = 0;
    std::optional<LineLayout> layout;  // none if any line may need all of the buffer
    Reach reach;
  };
  int axis = 0;
  ir::Dim images;
  ir::Dim lines;
  std::optional<LineLayout> layout;  // of the destination
  std::vector<Read> reads;
};

// Nothing unless the call's kernel can compute a range of lines.
std::optional<LineUse> line_use(const Call& call, bool small_processor);

}  // namespace mlpk::plan
