#include "packager/ops/movement.h"

#include <algorithm>

#include "formats/base/error.h"
#include "packager/ops/math.h"

namespace mlpk::ops {

namespace {

// A slice's position, counted from the start and clamped to [low, high].
Dim clamp_position(const Dim& position, const Dim& size, const Dim& low, const Dim& high) {
  // Exporters write "to the end" as the largest or smallest integer, on which no arithmetic is safe.
  if (position.lower() >= size.upper()) return high;
  if (position.upper() < -size.upper()) return low;
  if (position.lower() >= 0) return min(position, high);
  if (position.upper() < 0) return max(position + size, low);
  const Dim is_negative = min(max(-position, 0), 1);
  return min(max(position + is_negative * size, low), high);
}

Value stretched_edge(Builder& b, Value x, int axis, const Dim& position, const Dim& count) {
  Shape shape = x.shape();
  shape[axis] = count;
  return b.broadcast(b.slice(x, axis, position, 1), shape);
}

// For padding that may go round the axis more than once.
Value pad_by_gathering(Builder& b, Value x, int axis, const Dim& before, const Dim& after, PadMode mode) {
  const Dim& size = x.dim(axis);
  const Value position = b.sub(b.iota(before + size + after), b.size(before));
  if (mode == PadMode::Wrap) return b.take(x, floor_mod(b, position, b.size(size)), axis);
  const Value period = b.size(max((size - 1) * 2, 1));
  const Value phase = floor_mod(b, position, period);
  return b.take(x, b.min(phase, b.sub(period, phase)), axis);
}

struct Coordinates {
  ir::Axes follows;
  Values indices;
  Shape space;
};

Coordinates split_coordinates(Builder& b, Value data, Value indices, int batch_axes) {
  const int64_t count = indices.rank() > 0 ? indices.dim(-1).constant().value_or(-1) : -1;
  if (count < 0 || batch_axes < 0 || batch_axes >= indices.rank() || batch_axes + count > data.rank()) {
    fail("the indices {} do not hold coordinates of the data {}", to_string(indices.type()),
         to_string(data.type()));
  }
  Coordinates result = {
      ir::all_axes(batch_axes), {}, Shape(indices.shape().begin(), indices.shape().end() - 1)};
  Shape index_shape = result.space;
  result.follows.resize(batch_axes + count, ir::kIndexed);
  for (int axis = batch_axes + static_cast<int>(count); axis < data.rank(); ++axis) {
    result.follows.push_back(static_cast<int>(result.space.size()));
    result.space.push_back(data.dim(axis));
    index_shape.emplace_back(1);
  }
  for (int64_t i = 0; i < count; ++i)
    result.indices.push_back(b.reshape(b.slice(indices, -1, i, 1), index_shape));
  return result;
}

}  // namespace

Value slice_between(Builder& b, Value x, int axis, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) fail("a slice's step cannot be 0");
  const Dim& size = x.dim(axis);
  const int64_t longest = std::max<int64_t>(size.upper(), 1);
  step = std::clamp(step, -longest, longest);
  if (step > 0) {
    const Dim first = clamp_position(start, size, 0, size);
    return b.slice(x, axis, first, max(ceil_div(clamp_position(end, size, 0, size) - first, step), 0), step);
  }
  const Dim first = clamp_position(start, size, min(size - 1, 0), size - 1);
  return b.slice(x, axis, first, max(ceil_div(first - clamp_position(end, size, -1, size - 1), -step), 0),
                 step);
}

Value pad_with(Builder& b, Value x, int axis, const Dim& before, const Dim& after, Operand fill) {
  const auto on_axis = [&](const Dim& amount) {
    Shape amounts(x.rank(), 0);
    amounts[ir::normalize_axis(axis, x.rank())] = amount;
    return amounts;
  };
  return b.pad(x, on_axis(before), on_axis(after), fill);
}

Value pad_axis(Builder& b, Value x, int axis, Dim before, Dim after, PadMode mode) {
  const Dim skipped = max(-before, 0);
  x = b.slice(x, axis, skipped, x.dim(axis) - skipped - max(-after, 0));
  before = max(before, 0);
  after = max(after, 0);
  if (before == 0 && after == 0) return x;

  const Dim size = x.dim(axis);
  b.require_le(1, size, "one element and an axis that is padded with its own");
  if (mode == PadMode::Edge) {
    return b.concat({stretched_edge(b, x, axis, 0, before), x, stretched_edge(b, x, axis, size - 1, after)},
                    axis);
  }
  if (!known_lt(before, size) || !known_lt(after, size))
    return pad_by_gathering(b, x, axis, before, after, mode);
  if (mode == PadMode::Wrap) {
    return b.concat({b.slice(x, axis, size - before, before), x, b.slice(x, axis, 0, after)}, axis);
  }
  return b.concat({b.slice(x, axis, before, before, -1), x, b.slice(x, axis, size - 2, after, -1)}, axis);
}

Value tile(Builder& b, Value x, const Shape& repeats) {
  if (std::ssize(repeats) != x.rank()) {
    fail("tiling {} needs {} counts, but has {}", to_string(x.type()), x.rank(), repeats.size());
  }
  Shape single;
  Shape repeated;
  Shape merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    single.insert(single.end(), {1, x.dim(axis)});
    repeated.insert(repeated.end(), {repeats[axis], x.dim(axis)});
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return b.reshape(b.broadcast(b.reshape(x, single), repeated), merged);
}

Values split(Builder& b, Value x, int axis, const std::vector<Dim>& sizes, std::string_view what) {
  std::vector<Dim> starts = {0};
  for (const Dim& size : sizes) starts.push_back(starts.back() + size);
  b.require_eq(starts.back(), x.dim(axis), what);
  Values parts;
  for (size_t part = 0; part < sizes.size(); ++part)
    parts.push_back(b.slice(x, axis, starts[part], sizes[part]));
  return parts;
}

Value repeat_elements(Builder& b, Value x, int axis, int64_t times) {
  Shape runs = x.shape();
  runs.insert(runs.begin() + axis + 1, times);
  Shape result = x.shape();
  result[axis] = result[axis] * times;
  return b.reshape(b.broadcast(b.unsqueeze(x, axis + 1), runs), result);
}

Value stack(Builder& b, Values parts, int axis) {
  for (Value& part : parts) part = b.unsqueeze(part, axis);
  return b.concat(std::move(parts), axis);
}

Value gather_nd(Builder& b, Value data, Value indices, int batch_axes) {
  const Coordinates at = split_coordinates(b, data, indices, batch_axes);
  return b.gather(data, at.follows, at.indices, at.space);
}

Value scatter_nd(Builder& b, Value data, Value indices, Value updates, ir::Reduction combine) {
  const Coordinates at = split_coordinates(b, data, indices, 0);
  return b.scatter(data, at.follows, at.indices, b.reshape(updates, at.space), combine);
}

Value flatten_from(Builder& b, Value x, int first) {
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(ir::product(std::span(x.shape()).subspan(first)));
  return b.reshape(x, shape);
}

Value along_axis(Builder& b, Value vector, int axis, int rank) {
  Shape shape(rank - ir::normalize_axis(axis, rank), 1);
  shape[0] = vector.type().size();
  return b.reshape(vector, shape);
}

}  // namespace mlpk::ops
