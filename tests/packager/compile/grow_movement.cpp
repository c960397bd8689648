#include "tests/packager/compile/grower.h"

namespace mlpk::testing {

using ir::Dim;
using ir::Value;

Grown Grower::transpose(const Grown& x) {
  return x.with(b_.transpose(x.value, random_.permutation(x.value.rank())));
}

// Also broadcasts along a new axis.
Grown Grower::reshape(const Grown& x) {
  ir::Shape shape = x.value.shape();
  const int axis = random_.below(x.value.rank() + 1);
  const int64_t factor = random_.pick({2, 3, 4});
  if (axis < x.value.rank() && exact_div(shape[axis], factor) && random_.one_in(2)) {
    shape[axis] = *exact_div(shape[axis], factor);
    shape.insert(shape.begin() + axis + random_.below(2), factor);
  } else if (axis + 1 < x.value.rank()) {
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
  } else {
    const int added = random_.below(x.value.rank() + 1);
    shape.insert(shape.begin() + added, any_size(17));
    return x.with(b_.broadcast(b_.unsqueeze(x.value, added), shape));
  }
  return x.with(b_.reshape(x.value, shape));
}

Grown Grower::slice(const Grown& x) {
  Value y = x.value;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (random_.one_in(2)) continue;
    const int64_t step = random_.pick({1, 1, 1, 2, 3, -1, -2});
    const Dim skipped = min(random_.between(0, 2), floor_div(y.dim(axis), 2));
    const Dim count = ceil_div(y.dim(axis) - skipped, std::abs(step));
    const Dim start = step < 0 ? y.dim(axis) - 1 - skipped : random_.one_in(3) ? 0 : skipped;
    y = b_.slice(y, axis, start, count, step);
  }
  return x.with(y);
}

Grown Grower::pad(const Grown& x) {
  ir::Shape before;
  ir::Shape after;
  const bool is_spatial = theme_ == Theme::Image && !random_.one_in(4);
  for (const Dim& dim : x.value.shape()) {
    const int crop = dim.lower() >= 2 ? -1 : 0;
    before.emplace_back(random_.pick({0, 0, 1, 2, crop}));
    after.emplace_back(random_.pick({0, 0, 1, 3, crop}));
    if (!symbols_.empty() && random_.one_in(12)) before.back() = symbols_[0];
    const bool is_end = before.size() == 1 || before.size() == x.value.shape().size();
    if (is_spatial && is_end) before.back() = after.back() = 0;
  }
  const DType dtype = x.value.dtype();
  return x.with(
      b_.pad(x.value, before, after,
             random_.one_in(2) ? b_.scalar(dtype, dtype == DType::F8E8M0) : fresh(dtype, {}, false)));
}

Grown Grower::concat(const Grown& x) {
  if (x.value.rank() == 0) return x;
  const int axis = random_.one_in(2) ? x.value.rank() - 1 : random_.below(x.value.rank());
  Grown result = x;
  ir::Values parts = {x.value};
  for (int count = random_.pick({1, 1, 2}); count > 0; --count) {
    ir::Shape shape = x.value.shape();
    Grown part = random_.one_in(2) ? unary(x) : partner(x);
    if (part.value.type() != x.value.type() || part.size > x.size) {
      shape[axis] = any_size(17);
      part = {fresh(x.value.dtype(), shape)};
    }
    result.rounded = result.rounded || part.rounded;
    parts.insert(parts.begin() + random_.below(std::ssize(parts) + 1), part.value);
  }
  return result.with(b_.concat(parts, axis));
}

// A Gather or a Scatter, in which each axis of the data is indexed or follows one of the space.
Grown Grower::index(const Grown& x) {
  if (x.value.rank() == 0) return x;
  const int chosen = random_.below(x.value.rank());
  if (x.value.dim(chosen).lower() <= 0) return x;
  ir::Axes follows;
  ir::Shape space;
  ir::Shape index_shape;
  const bool is_elementwise = random_.one_in(3);
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    const bool is_indexed = axis == chosen || (x.value.dim(axis).lower() > 0 && random_.one_in(4));
    follows.push_back(is_indexed ? ir::kIndexed : static_cast<int>(space.size()));
    for (int count = axis == chosen ? random_.pick({0, 1, 1, 2}) : is_indexed ? 0 : 1; count > 0; --count) {
      space.push_back(is_indexed ? any_size(17) : x.value.dim(axis));
      index_shape.push_back(is_indexed || is_elementwise ? space.back() : 1);
    }
  }
  if (ir::product(space).upper() > 4 * most_elements_) return x;
  ir::Values operands;
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    if (follows[axis] == ir::kIndexed) operands.push_back(indices(index_shape, x.value.dim(axis)));
  }
  if (!random_.one_in(3)) return x.with(b_.gather(x.value, follows, operands, space));

  Grown data = x;
  const ir::Reduction combine = random_.one_in(2) ? ir::Reduction::Replace : reduction(data);
  Value updates = fresh(data.value.dtype(), space, data.extreme);
  if (combine == ir::Reduction::Product && is_float(updates.dtype())) updates = b_.div(updates, 2);
  if (combine == ir::Reduction::Sum) data.size += 4;
  return data.with(b_.scatter(data.value, follows, operands, updates, combine));
}

}  // namespace mlpk::testing
