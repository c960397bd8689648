#include <algorithm>
#include <array>
#include <cstring>

#include "formats/base/error.h"
#include "packager/eval/combine.h"
#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

// Runs are anything that maps a count to an element's offset.
template <class From, class To>
void copy_elements(const Tensor& from, From from_run, Tensor& to, To to_run, int64_t count) {
  as_bits(from.dtype(), [&]<class Bits>(Bits) {
    const Bits* source = from.data<Bits>();
    Bits* target = to.mutable_data<Bits>();
    for (int64_t i = 0; i < count; ++i) target[to_run[i]] = source[from_run[i]];
  });
}

void copy(const Extents& space, const Tensor& from, const View& from_view, Tensor& to, const View& to_view) {
  const int64_t size = byte_size(from.dtype());
  for_each_run(space, std::array{from_view, to_view}, [&](std::span<const Run> runs, int64_t count) {
    if (runs[0].stride == 1 && runs[1].stride == 1) {
      std::memcpy(to.mutable_data<std::byte>() + runs[1].offset * size,
                  from.data<std::byte>() + runs[0].offset * size, count * size);
    } else {
      copy_elements(from, runs[0], to, runs[1], count);
    }
  });
}

Tensor materialize(const Tensor& x, const View& view, const Extents& shape) {
  Tensor result = Tensor::zeros(x.dtype(), shape);
  copy(shape, x, view, result, dense_view(shape));
  return result;
}

// Visits the points of a Gather or Scatter in order. `at` holds the data's element for each of the `count`
// points from `first` on.
void for_each_indexed(const ir::Axes& follows, const Extents& data, std::span<const Tensor> indices,
                      const Extents& space,
                      const std::function<void(const int64_t* at, int64_t first, int64_t count)>& visit) {
  const Extents strides = dense_view(data).strides;
  std::vector<View> views = {dense_view(space), {0, Extents(space.size())}};
  std::vector<size_t> indexed_axes;
  for (size_t axis = 0; axis < follows.size(); ++axis) {
    if (follows[axis] == ir::kIndexed) {
      views.push_back(dense_view(indices[indexed_axes.size()].shape()));
      indexed_axes.push_back(axis);
    } else {
      MLPK_ASSERT(space[follows[axis]] <= data[axis]);
      views[1].strides[follows[axis]] += strides[axis];
    }
  }
  for_each_run(space, views, [&](std::span<const Run> runs, int64_t count) {
    int64_t at[kMaxRun];
    int64_t index[kMaxRun];
    for (int64_t i = 0; i < count; ++i) at[i] = runs[1][i];
    for (size_t operand = 0; operand < indexed_axes.size(); ++operand) {
      const size_t axis = indexed_axes[operand];
      read(indices[operand], runs[2 + operand], count, index);
      for (int64_t i = 0; i < count; ++i) {
        if (index[i] < -data[axis] || index[i] >= data[axis]) {
          fail("the index {} is out of range for an axis of size {}", index[i], data[axis]);
        }
        at[i] += (index[i] < 0 ? index[i] + data[axis] : index[i]) * strides[axis];
      }
    }
    visit(at, runs[0].offset, count);
  });
}

}  // namespace

Tensor broadcast(const Tensor& x, const Extents& shape) {
  return materialize(x, dense_view(x.shape()), shape);
}

// Goes by strips of the result's last axis, so that the input's cache lines are used up while they last. The
// strips of a band go side by side, a stretch of the input's last axis at a time, to do the same for the
// result's pages.
Tensor compute(const ir::Transpose& op, const Call& call) {
  constexpr int64_t kStrip = 64;
  constexpr int64_t kBand = 1024;
  constexpr int64_t kStretch = 1024;
  const Tensor& x = call.inputs[0];
  if (x.rank() == 0) return x;
  View from{0, ir::permuted(dense_view(x.shape()).strides, op.permutation)};
  if (from.strides.back() <= 1) return materialize(x, from, call.shape);

  Tensor result = call.zeros();
  View to = dense_view(call.shape);
  const auto across = std::ranges::find(from.strides, 1) - from.strides.begin();
  const int64_t length = call.shape.back();
  Extents strip = call.shape;
  for (int64_t band = 0; band < length; band += kBand) {
    for (int64_t first = 0; first < call.shape[across]; first += kStretch) {
      strip[across] = std::min(kStretch, call.shape[across] - first);
      for (int64_t start = band; start < std::min(band + kBand, length); start += kStrip) {
        strip.back() = std::min(kStrip, length - start);
        from.offset = start * from.strides.back() + first;
        to.offset = start + first * to.strides[across];
        copy(strip, x, from, result, to);
      }
    }
  }
  return result;
}

Tensor compute(const ir::Slice& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Extents starts = call.evaluate(op.starts);
  View view = dense_view(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t step = call.shape[axis] == 1 ? 0 : op.steps[axis];
    const int64_t last = starts[axis] + (call.shape[axis] - 1) * step;
    MLPK_ASSERT(std::min(starts[axis], last) >= 0 && std::max(starts[axis], last) < x.shape()[axis]);
    view.offset += starts[axis] * view.strides[axis];
    view.strides[axis] *= step;
  }
  return materialize(x, view, call.shape);
}

Tensor compute(const ir::Pad& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Extents before = call.evaluate(op.before);
  Tensor result = materialize(call.inputs[1], {0, Extents(x.rank())}, call.shape);
  View from = dense_view(x.shape());
  View to = dense_view(call.shape);
  Extents overlap;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = std::max<int64_t>(before[axis], 0);
    overlap.push_back(
        std::max<int64_t>(std::min(call.shape[axis], before[axis] + x.shape()[axis]) - first, 0));
    if (overlap.back() == 0) return result;
    from.offset += (first - before[axis]) * from.strides[axis];
    to.offset += first * to.strides[axis];
  }
  copy(overlap, x, from, result, to);
  return result;
}

Tensor compute(const ir::Concat& op, const Call& call) {
  Tensor result = call.zeros();
  View to = dense_view(call.shape);
  for (const Tensor& part : call.inputs) {
    copy(part.shape(), part, dense_view(part.shape()), result, to);
    to.offset += part.shape()[op.axis] * to.strides[op.axis];
  }
  return result;
}

Tensor compute(const ir::Gather& op, const Call& call) {
  const Tensor& data = call.inputs[0];
  Tensor result = call.zeros();
  for_each_indexed(op.follows, data.shape(), call.inputs.subspan(1), call.shape,
                   [&](const int64_t* at, int64_t first, int64_t count) {
                     copy_elements(data, at, result, Run{first}, count);
                   });
  return result;
}

Tensor compute(const ir::Scatter& op, const Call& call) {
  const Tensor& updates = call.inputs[1];
  Tensor result = Tensor::from_bytes(call.dtype, call.shape, call.inputs[0].bytes().data());
  const auto update = [&](const int64_t* at, int64_t first, int64_t count) {
    if (op.combine == ir::Reduction::Replace) return copy_elements(updates, Run{first}, result, at, count);
    in_domain(call.dtype, [&]<class T>(T) {
      T values[kMaxRun];
      read(updates, {first}, count, values);
      for (int64_t i = 0; i < count; ++i) {
        T element = 0;
        read(result, {at[i]}, 1, &element);
        element = combine(op.combine, element, values[i]);
        write(&element, 1, result, at[i]);
      }
    });
  };
  for_each_indexed(op.follows, call.shape, call.inputs.subspan(2), updates.shape(), update);
  return result;
}

}  // namespace mlpk::eval
