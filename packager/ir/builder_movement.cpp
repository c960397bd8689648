// The builder's operations that move elements without computing on them.
#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "packager/ir/builder.h"

namespace mlpk::ir {

namespace {

// 1 or 0
Dim is_one(const Dim& size) { return min(size, 1) - min(max(size - 1, 0), 1); }

// Of two sizes that are equal unless one is 1: the other.
Dim stretched(const Dim& a, const Dim& b) {
  if (a.lower() >= 1 && b.lower() >= 1) return max(a, b);
  return min(max(a + is_one(a) * (b - a), 0), std::max(a.upper(), b.upper()));
}

}  // namespace

Value Builder::reshape(Value x, Shape shape) {
  if (x.shape() == shape) return x;
  const Dim count = product(shape);
  if (count != x.type().size()) {
    require_eq(x.type().size(), count,
               fmt::format("the element counts of {} and {}", to_string(x.shape()), to_string(shape)));
  }
  if (x.is<Reshape>()) x = x.input(0);
  return x.shape() == shape ? x : one(Reshape{}, {x}, {x.dtype(), std::move(shape)});
}

Value Builder::unsqueeze(Value x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, std::move(shape));
}

Value Builder::squeeze(Value x, int axis) {
  axis = normalize_axis(axis, x.rank());
  require_eq(x.dim(axis), 1, "the size of a squeezed axis and 1");
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, std::move(shape));
}

Value Builder::with_rank(Value x, int rank) {
  if (x.rank() > rank) fail("expected a rank of at most {}, but found {}", rank, to_string(x.type()));
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, std::move(shape));
}

Value Builder::transpose(Value x, Axes permutation) {
  for (int& axis : permutation) axis = normalize_axis(axis, x.rank());
  if (!std::ranges::is_permutation(permutation, all_axes(x.rank()))) {
    fail("a permutation must name each axis of {} once", to_string(x.type()));
  }
  if (const auto* inner = x.as<Transpose>()) {
    for (int& axis : permutation) axis = inner->permutation[axis];
    x = x.input(0);
  }
  if (std::ranges::is_sorted(permutation)) return x;
  Type type{x.dtype(), permuted(x.shape(), permutation)};
  return one(Transpose{std::move(permutation)}, {x}, std::move(type));
}

Value Builder::move_axis(Value x, int from, int to) {
  Axes permutation = all_axes(x.rank());
  from = normalize_axis(from, x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, std::move(permutation));
}

bool Builder::stretches(const Dim& size, const Dim& other) const {
  return may_stretch && size.lower() <= 1 && size.upper() >= 1 && may_stretch(size, other);
}

// x with the shape's rank, and on each axis either the shape's own Dim or a constant 1.
Value Builder::stretchable_to(Value x, const Shape& shape) {
  x = with_rank(x, static_cast<int>(shape.size()));
  Shape own = x.shape();
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1 || own[axis] == shape[axis]) continue;
    const std::string what = fmt::format("to broadcast, the sizes on axis {}", axis);
    if (stretches(own[axis], shape[axis])) {
      const Dim step = 1 - is_one(own[axis]);
      require_eq(own[axis], 1 + step * (shape[axis] - 1), what);
      x = take(reshape(x, own), mul(iota(shape[axis]), size(step)), static_cast<int>(axis));
    } else {
      require_eq(
          own[axis], shape[axis],
          fmt::format("the sizes on axis {} of {} and {}", axis, to_string(x.shape()), to_string(shape)));
    }
    own[axis] = shape[axis];
  }
  return reshape(x, std::move(own));
}

Value Builder::broadcast(Value x, Shape shape) {
  x = stretchable_to(x, shape);
  return x.shape() == shape ? x : one(Broadcast{}, {x}, {x.dtype(), std::move(shape)});
}

Shape Builder::broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = shape[a.size() - b.size() + i];
    if (b[i] == 1 || b[i] == dim) continue;
    if (dim != 1) {
      const bool first = stretches(dim, b[i]);
      const bool second = stretches(b[i], dim);
      if (first) dim = second ? stretched(dim, b[i]) : b[i];
      if (first || second) continue;  // each operand is checked as it is stretched
      require_eq(dim, b[i],
                 fmt::format("to broadcast {} with {}, sizes other than 1", to_string(a), to_string(b)));
    }
    if (dim == 1 || compare(b[i], dim) < 0) dim = b[i];  // the simpler of two equal sizes
  }
  return shape;
}

Value Builder::slice(Value x, std::vector<Dim> starts, Ints steps, Shape shape) {
  MLPK_ASSERT(std::ssize(starts) == x.rank() && steps.size() == starts.size() &&
              shape.size() == starts.size());
  bool whole = shape == x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis].upper() <= 1) steps[axis] = 1;
    if (shape[axis] == 0) starts[axis] = 0;
    whole = whole && starts[axis] == 0 && steps[axis] == 1;
    // Where the slice is empty its start does not matter.
    const Dim last = starts[axis] + (shape[axis] - 1) * steps[axis];
    const Dim taken = ir::min(shape[axis], 1);
    const auto require_inside = [&](const Dim& low, const Dim& high) {
      if (!known_le(low, high)) require_le(low * taken, high * taken, "a slice and its axis");
    };
    require_inside(0, steps[axis] < 0 ? last : starts[axis]);
    require_inside((steps[axis] < 0 ? starts[axis] : last) + 1, x.dim(axis));
  }
  return whole ? x : one(Slice{std::move(starts), std::move(steps)}, {x}, {x.dtype(), std::move(shape)});
}

Value Builder::slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  std::vector<Dim> starts(x.rank(), 0);
  Ints steps(x.rank(), 1);
  Shape shape = x.shape();
  starts[axis] = start;
  steps[axis] = step;
  shape[axis] = count;
  return slice(x, std::move(starts), std::move(steps), std::move(shape));
}

Value Builder::reverse(Value x, int axis) {
  const Dim& count = x.dim(normalize_axis(axis, x.rank()));
  return slice(x, axis, count - 1, count, -1);
}

Value Builder::pad(Value x, std::vector<Dim> before, const std::vector<Dim>& after, Operand fill) {
  if (std::ssize(before) != x.rank() || after.size() != before.size()) {
    fail("padding {} needs amounts for {} axes, but has {}", to_string(x.type()), x.rank(), before.size());
  }
  Shape shape = x.shape();
  bool changes = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t amount = before[axis].constant().value_or(0);
    if (amount < -model_limits::kTensorBytes || amount > model_limits::kTensorBytes)
      fail("a padding of {} is larger than any tensor", amount);
    shape[axis] = shape[axis] + before[axis] + after[axis];
    changes = changes || before[axis] != 0 || after[axis] != 0;
  }
  if (!changes) return x;
  const Value value = fill.value ? reshape(cast(fill.value, x.dtype()), {}) : scalar(x.dtype(), fill.number);
  return one(Pad{std::move(before)}, {x, value}, {x.dtype(), std::move(shape)});
}

Value Builder::concat(Values parts, int axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  const Value first = parts[0];
  axis = normalize_axis(axis, first.rank());
  Shape shape = first.shape();
  Dim total = 0;
  Values kept;
  for (const Value part : parts) {
    if (part.dtype() != first.dtype() || part.rank() != first.rank()) {
      fail("{} and {} cannot be concatenated", to_string(first.type()), to_string(part.type()));
    }
    shape[axis] = part.dim(axis);
    if (shape[axis] == 0) continue;
    for (int other = 0; other < first.rank(); ++other) {
      if (part.dim(other) == shape[other]) continue;
      require_eq(shape[other], part.dim(other),
                 fmt::format("the sizes on axis {} of concatenated tensors", other));
    }
    kept.push_back(reshape(part, shape));
    total = total + part.dim(axis);
  }
  if (kept.size() <= 1) return kept.empty() ? first : kept[0];
  shape[axis] = total;
  return one(Concat{axis}, std::move(kept), {first.dtype(), std::move(shape)});
}

Values Builder::index_operands(Value data, const Axes& follows, Values indices, const Shape& space) {
  MLPK_ASSERT(std::ssize(follows) == data.rank() &&
              std::ranges::count(follows, kIndexed) == std::ssize(indices));
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (follows[axis] == kIndexed) continue;
    MLPK_ASSERT(follows[axis] >= 0 && follows[axis] < std::ssize(space));
    require_le(space[follows[axis]], data.dim(axis), "the indices and the data");
  }
  for (Value& index : indices) {
    if (!is_integer(index.dtype())) fail("indices must be integers, but are {}", to_string(index.type()));
    index = stretchable_to(index.dtype() == DType::I32 ? index : cast(index, DType::I64), space);
  }
  return indices;
}

Value Builder::gather(Value data, Axes follows, Values indices, Shape shape) {
  Values inputs = index_operands(data, follows, std::move(indices), shape);
  inputs.insert(inputs.begin(), data);
  return one(Gather{std::move(follows)}, std::move(inputs), {data.dtype(), std::move(shape)});
}

Value Builder::take(Value data, Value indices, int axis, int batch_axes) {
  axis = normalize_axis(axis, data.rank());
  Shape shape(data.shape().begin(), data.shape().begin() + axis);
  shape.insert(shape.end(), indices.shape().begin() + batch_axes, indices.shape().end());
  Shape index_shape = indices.shape();
  if (batch_axes > 0) index_shape.insert(index_shape.begin() + batch_axes, axis - batch_axes, 1);
  Axes follows = all_axes(data.rank());
  follows[axis] = kIndexed;
  for (int later = axis + 1; later < data.rank(); ++later) {
    follows[later] = static_cast<int>(shape.size());
    shape.push_back(data.dim(later));
    index_shape.emplace_back(1);
  }
  return gather(data, std::move(follows), {reshape(indices, std::move(index_shape))}, std::move(shape));
}

Value Builder::take_along(Value data, Value indices, int axis) {
  if (indices.rank() != data.rank()) {
    fail("the indices {} must have the rank of the data {}", to_string(indices.type()),
         to_string(data.type()));
  }
  Axes follows = all_axes(data.rank());
  follows[normalize_axis(axis, data.rank())] = kIndexed;
  return gather(data, std::move(follows), {indices}, indices.shape());
}

Value Builder::scatter(Value data, Axes follows, Values indices, Value updates, Reduction combine) {
  const DType dtype = data.dtype();
  if (updates.dtype() != dtype)
    fail("the updates are {}, but the data is {}", name(updates.dtype()), name(dtype));
  if (combine != Reduction::Replace) {
    data = widen(data);
    updates = widen(updates);
  }
  Values inputs = index_operands(data, follows, std::move(indices), updates.shape());
  inputs.insert(inputs.begin(), {data, updates});
  return narrow(one(Scatter{std::move(follows), combine}, std::move(inputs), data.type()), dtype);
}

}  // namespace mlpk::ir
