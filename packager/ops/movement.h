// Ways of moving elements that model formats have, decomposed into primitives. Sizes may be symbolic.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// x[start:end:step] on one axis: a negative position counts from the end, and both are clamped.
ir::Value slice_between(ir::Builder& b, ir::Value x, int axis, const ir::Dim& start, const ir::Dim& end,
                        int64_t step);

// Builder::pad on one axis.
ir::Value pad_with(ir::Builder& b, ir::Value x, int axis, const ir::Dim& before, const ir::Dim& after,
                   ir::Operand fill = 0.0);

enum class PadMode : uint8_t {
  Edge,     // a a | a b c | c c
  Reflect,  // c b | a b c | b a
  Wrap,     // b c | a b c | a b
};

// Pads one axis with its own elements. A negative amount crops, before the other end is padded.
ir::Value pad_axis(ir::Builder& b, ir::Value x, int axis, ir::Dim before, ir::Dim after, PadMode mode);

ir::Value tile(ir::Builder& b, ir::Value x, const ir::Shape& repeats);

// Cuts an axis into parts of these sizes, which must add up to it. `what` names both in an Error.
ir::Values split(ir::Builder& b, ir::Value x, int axis, const std::vector<ir::Dim>& sizes,
                 std::string_view what = "the sum of the parts and the axis");

// a b -> a a b b, as numpy.repeat.
ir::Value repeat_elements(ir::Builder& b, ir::Value x, int axis, int64_t times);

// Joins tensors of one shape along a new axis.
ir::Value stack(ir::Builder& b, ir::Values parts, int axis);

// The last axis of `indices` holds coordinates into the axes of `data` after the first `batch_axes`.
ir::Value gather_nd(ir::Builder& b, ir::Value data, ir::Value indices, int batch_axes);
ir::Value scatter_nd(ir::Builder& b, ir::Value data, ir::Value indices, ir::Value updates,
                     ir::Reduction combine);

// x with the axes from `first` on made one.
ir::Value flatten_from(ir::Builder& b, ir::Value x, int first);

// A vector as [n, 1, ...], to broadcast along `axis` of a tensor of this rank.
ir::Value along_axis(ir::Builder& b, ir::Value vector, int axis, int rank);

}  // namespace mlpk::ops
