#include "packager/plan/view.h"

#include "packager/ir/reshape.h"

namespace mlpk::plan {

View dense_view(int buffer, const ir::Shape& shape) { return {buffer, 0, ir::dense_strides(shape)}; }

bool is_dense(const View& view, const ir::Shape& shape) {
  const ir::Shape dense = ir::dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && view.strides[axis] != dense[axis]) return false;
  }
  return true;
}

int innermost_axis(const ir::Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

bool has_unit_stride(const View& view, const ir::Shape& shape) {
  const int axis = innermost_axis(shape);
  return axis < 0 || view.strides[axis] == 1;
}

std::optional<View> reshaped(const View& view, const ir::Shape& from, const ir::Shape& to) {
  View result{view.buffer, view.offset, ir::Shape(to.size(), 0)};
  if (is_dense(view, from)) {
    result.strides = ir::dense_strides(to);
    return result;
  }
  for (const ir::AxisGroup& group : ir::match_axes(from, to)) {
    for (size_t i = 1; i < group.from.size(); ++i) {
      const int axis = group.from[i];
      if (view.strides[group.from[i - 1]] != view.strides[axis] * from[axis]) return std::nullopt;
    }
    ir::Dim stride = group.from.empty() ? 0 : view.strides[group.from.back()];
    for (auto axis = group.to.rbegin(); axis != group.to.rend(); ++axis) {
      result.strides[*axis] = stride;
      stride = stride * to[*axis];
    }
  }
  return result;
}

std::optional<View> through(const ir::Node& node, const View& input) {
  const ir::Shape& from = node.inputs[0].shape();
  if (node.is<ir::Reshape>()) return reshaped(input, from, node.types[0].shape);
  View view = input;
  if (const auto* transpose = node.as<ir::Transpose>())
    view.strides = ir::permuted(input.strides, transpose->permutation);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (node.is<ir::Broadcast>() && from[axis] == 1) view.strides[axis] = 0;
    if (const auto* slice = node.as<ir::Slice>()) {
      view.offset = view.offset + slice->starts[axis] * input.strides[axis];
      view.strides[axis] = input.strides[axis] * slice->steps[axis];
    }
  }
  return view;
}

}  // namespace mlpk::plan
