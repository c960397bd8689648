// Where a tensor's elements lie: an offset and strides within one buffer, nothing more general.
#pragma once

#include <optional>

#include "packager/ir/graph.h"

namespace mlpk::plan {

// In elements.
struct View {
  int buffer = 0;
  ir::Dim offset;
  ir::Shape strides;

  bool operator==(const View&) const = default;
};

View dense_view(int buffer, const ir::Shape& shape);
bool is_dense(const View& view, const ir::Shape& shape);

// The last axis whose size is not 1, or -1.
int innermost_axis(const ir::Shape& shape);

// Whether neighbours along that axis are neighbours in memory.
bool has_unit_stride(const View& view, const ir::Shape& shape);

// The same elements in the same order under another shape, where strides can express that.
std::optional<View> reshaped(const View& view, const ir::Shape& from, const ir::Shape& to);

// The result of a node that is_view(), given the view of its input.
std::optional<View> through(const ir::Node& node, const View& input);

}  // namespace mlpk::plan
