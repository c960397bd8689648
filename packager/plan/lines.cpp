#include "packager/plan/lines.h"

#include <algorithm>
#include <tuple>

#include "packager/ir/operands.h"
#include "packager/ir/quantized.h"
#include "packager/ir/window.h"

namespace mlpk::plan {
namespace {

using ir::Dim;
using ir::Value;

constexpr int kAnyLine = -1;

Dim images_of(const ir::Shape& shape, int axis) { return ir::product(std::span(shape).first(axis)); }

// The view may be some of each line's channels.
std::optional<LineLayout> layout_of(Value value, int axis, const View& view) {
  const ir::Shape& shape = value.shape();
  const Dim& pitch = view.strides[axis];
  Dim last = view.offset;
  for (int inner = axis + 1; inner < value.rank(); ++inner) {
    if (view.strides[inner].lower() < 0) return std::nullopt;
    last = last + (shape[inner] - 1) * view.strides[inner];
  }
  Dim stride = pitch;
  for (int outer = axis; outer >= 0; stride = stride * shape[outer--]) {
    if (shape[outer] != 1 && view.strides[outer] != stride) return std::nullopt;
  }
  if (!known_lt(last, pitch)) return std::nullopt;
  return LineLayout{images_of(shape, axis), shape[axis], pitch * byte_size(value.dtype())};
}

std::optional<Reach> through_window(const ir::SlidingWindow& window, int spatial) {
  const std::optional<int64_t> before = window.op.before[spatial].constant();
  if (!before) return std::nullopt;
  return Reach{window.op.strides[spatial], *before, window.span(spatial, 1)};
}

// Of an anchor's first operand, which has its lines on the same axis.
std::optional<Reach> through_anchor(const ir::Node& node, int axis) {
  const Value x = node.inputs[0];
  if (x.rank() != node.types[0].rank() ||
      images_of(x.shape(), axis) != images_of(node.types[0].shape, axis) || axis >= x.rank() - 1)
    return std::nullopt;
  if (node.is<ir::Conv, ir::Pool, ir::QuantizedConv>())
    return through_window(ir::SlidingWindow(node), axis - 1);
  const auto* reduce = node.as<ir::Reduce>();
  const bool is_within_lines =
      node.is<ir::Softmax, ir::Normalize, ir::QuantizedAdd>() ||
      (reduce != nullptr && innermost_axis(x.shape()) > axis &&
       std::ranges::all_of(reduce->axes, [&](int one) { return one > axis; })) ||
      (node.is<ir::MatMul>() && images_of(node.inputs[1].shape(), x.rank() - 2) == 1 &&
       operands_of(node) != ir::Operands::Blocks);
  return is_within_lines ? std::optional(Reach{}) : std::nullopt;
}

// The axis of an expression's operand that has the same lines, or kAnyLine.
int axis_before(const ir::Node& node, Value input, int axis, Reach& reach) {
  const ir::Shape& shape = node.types[0].shape;
  if (node.is<ir::Reshape>()) {
    for (int own = 0; own < input.rank(); ++own) {
      if (input.dim(own) == shape[axis] && images_of(input.shape(), own) == images_of(shape, axis))
        return own;
    }
    return kAnyLine;
  }
  if (input.rank() != std::ssize(shape) ||
      !std::equal(shape.begin(), shape.begin() + axis, input.shape().begin()))
    return kAnyLine;
  const auto starts_with_images = [&](const std::vector<Dim>& shifts) {
    return std::count(shifts.begin(), shifts.begin() + axis, 0) == axis && shifts[axis].is_constant();
  };
  if (const auto* pad = node.as<ir::Pad>()) {
    reach.before = pad->before[axis].constant_term();
    return starts_with_images(pad->before) ? axis : kAnyLine;
  }
  if (const auto* slice = node.as<ir::Slice>()) {
    reach = {slice->steps[axis], -slice->starts[axis].constant_term()};
    return starts_with_images(slice->starts) && reach.stride > 0 ? axis : kAnyLine;
  }
  const auto* transpose = node.as<ir::Transpose>();
  const bool keeps_lines =
      transpose != nullptr
          ? std::is_sorted(transpose->permutation.begin(), transpose->permutation.begin() + axis + 1) &&
                transpose->permutation[axis] == axis
          : is_pointwise(node) || node.is<ir::Broadcast, ir::QuantizedAdd>();
  return keeps_lines && input.dim(axis) == shape[axis] ? axis : kAnyLine;
}

class Tracer {
 public:
  Tracer(const Call& call, LineUse& use) : call_(call), use_(use) {}

  void trace(Value value, int axis, const Reach& reach) {
    if (!seen_.emplace(value, axis, reach).second) return;
    if (const auto read = call_.memory.find(value); read != call_.memory.end()) {
      use_.reads.push_back({read->second.buffer,
                            axis == kAnyLine ? std::nullopt : layout_of(value, axis, read->second), reach});
      return;
    }
    const ir::Node& node = *value.node;
    for (const Value input : node.inputs) {
      Reach step;
      int own = axis == kAnyLine ? axis : axis_before(node, input, axis, step);
      if (const auto window = &node == call_.anchor && axis != kAnyLine && input == node.inputs[0]
                                  ? through_anchor(node, axis)
                                  : std::nullopt) {
        own = axis;
        step = *window;
      }
      // A value that a node takes both line by line and whole, as in matmul(x, x).
      if (&node == call_.anchor && !node.is<ir::QuantizedAdd>() && std::ranges::count(node.inputs, input) > 1)
        own = kAnyLine;
      trace(input, own,
            own == kAnyLine ? Reach{}
                            : Reach{reach.stride * step.stride, reach.before * step.stride + step.before,
                                    (reach.span - 1) * step.stride + step.span});
    }
  }

 private:
  const Call& call_;
  LineUse& use_;
  std::set<std::tuple<Value, int, Reach>> seen_;
};

}  // namespace

std::optional<LineUse> line_use(const Call& call, bool small_processor) {
  const Value result = call.results[0];
  if (call.results.size() > 1 || call.scores != nullptr || result.rank() < 3) return std::nullopt;
  const ir::Shape& shape = result.shape();
  const int axis = result.rank() == 4 && shape[1] == 1 ? 2 : 1;
  if (shape[axis].upper() <= 1) return std::nullopt;
  if (const ir::Node* anchor = call.anchor) {
    if (anchor->types[0].shape != shape || !through_anchor(*anchor, axis) ||
        (anchor->is<ir::QuantizedConv, ir::QuantizedAdd>() && !small_processor))
      return std::nullopt;
  }
  LineUse use{axis, images_of(shape, axis), shape[axis], layout_of(result, axis, call.destinations[0])};
  Tracer(call, use).trace(result, axis, {});
  return use;
}

}  // namespace mlpk::plan
