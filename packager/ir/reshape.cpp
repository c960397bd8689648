#include "packager/ir/reshape.h"

namespace mlpk::ir {
namespace {

Axes long_axes(const Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

std::vector<AxisGroup> match_axes(const Shape& from, const Shape& to) {
  const Axes left = long_axes(from);
  const Axes right = long_axes(to);
  std::vector<AxisGroup> groups;
  auto left_start = left.begin();
  auto right_start = right.begin();
  Dim left_size = 1;
  for (auto l = left.begin(); l != left.end(); ++l) {
    left_size = left_size * from[*l];
    Dim right_size = 1;
    for (auto r = right_start; r != right.end(); ++r) {
      right_size = right_size * to[*r];
      if (right_size != left_size || right_size == 0) continue;
      groups.push_back({Axes(left_start, l + 1), Axes(right_start, r + 1)});
      left_start = l + 1;
      right_start = r + 1;
      left_size = 1;
      break;
    }
  }
  if (left_start != left.end() || right_start != right.end()) {
    groups.push_back({Axes(left_start, left.end()), Axes(right_start, right.end())});
  }
  return groups;
}

}  // namespace mlpk::ir
