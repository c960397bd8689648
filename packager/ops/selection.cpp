#include "packager/ops/selection.h"

#include <algorithm>

namespace mlpk::ops {

using ir::kIndexed;

namespace {

// The coordinates, one tensor an axis, of row-major positions within a shape.
Values coordinates(Builder& b, Value positions, const Shape& shape) {
  const Shape strides = dense_strides(shape);
  Values result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Value outer = b.div(positions, b.size(strides[axis]));
    result.push_back(axis == 0 ? outer : b.apply(Fn::Rem, {outer, b.size(shape[axis])}));
  }
  return result;
}

// The vector whose element order[i] is values[i], for a permutation `order`.
Value placed(Builder& b, Value values, Value order) {
  return b.scatter(b.full(values.dtype(), values.shape(), 0), {kIndexed}, {order}, values,
                   Reduction::Replace);
}

// Stable sorts by each column in turn, the last one first, leave the rows in lexicographic order.
Value lexicographic_order(Builder& b, Value matrix) {
  const Dim& rows = matrix.dim(0);
  const Dim& columns = matrix.dim(1);
  if (columns == 1) return b.sort(b.flatten(matrix), false, rows);
  return b.repeat(columns, {b.iota(rows)}, [&](const Values& parameters) {
    const Value column = b.sub(b.size(columns - 1), parameters[0]);
    const Value keys = b.gather(matrix, {kIndexed, kIndexed}, {parameters[1], column}, {rows});
    return Values{b.take(parameters[1], b.sort(keys, false, rows), 0)};
  })[0];
}

Value differ(Builder& b, Value x, Value y) {
  const Value unequal = b.unary(Fn::Not, b.eq(x, y));
  if (!is_float(x.dtype())) return unequal;
  const Value x_is_number = b.eq(x, x);
  return b.both(unequal, b.either(x_is_number, b.eq(y, y)));
}

}  // namespace

Value nonzero_coordinates(Builder& b, Value x) {
  const Value positions = b.nonzero(b.flatten(b.cast(x, DType::Bool)));
  if (x.rank() == 0) return b.full(DType::I64, {0, positions.dim(0)}, 0);
  return b.concat(coordinates(b, b.unsqueeze(positions, 0), x.shape()), 0);
}

Distinct distinct_rows(Builder& b, Value matrix, bool sorted) {
  matrix =
      matrix.dtype() == DType::Bool ? b.cast(matrix, DType::U8) : b.cast(matrix, b.widen(matrix).dtype());
  const Dim& rows = matrix.dim(0);
  const Value order = lexicographic_order(b, matrix);
  const Value ordered = b.take(matrix, order, 0);
  const Value previous = b.pad(ordered, {1, 0}, {-1, 0}, 0.0);
  const Value changes = b.reduce(Reduction::Max, differ(b, ordered, previous), {1}, false);
  const Value opens_run = b.either(changes, b.eq(b.iota(rows), 0.0));

  const Value starts = b.nonzero(opens_run);
  const Value ends = b.pad(starts, {-1}, {1}, b.size(rows));
  const Value runs = b.sub(b.scan(Reduction::Sum, b.cast(opens_run, DType::I64), 0), 1.0);
  const Distinct distinct = {b.take(order, starts, 0), placed(b, runs, order), b.sub(ends, starts)};
  if (sorted) return distinct;

  const Value by_place = b.sort(distinct.firsts, false, starts.dim(0));
  const Value ranks = placed(b, b.iota(starts.dim(0)), by_place);
  return {b.take(distinct.firsts, by_place, 0), b.take(ranks, distinct.groups, 0),
          b.take(distinct.counts, by_place, 0)};
}

Value non_max_suppression(Builder& b, const Detections& detections) {
  const Shape& shape = detections.scores.shape();
  const Dim rows = shape[0] * shape[1];
  const Dim& boxes = shape[2];
  const Value one_corner = b.slice(detections.corners, 2, 0, 2);
  const Value other_corner = b.slice(detections.corners, 2, 2, 2);
  const Value corners = b.concat({b.min(one_corner, other_corner), b.max(one_corner, other_corner)}, 2);

  const Dim most = min(boxes, std::max<int64_t>(detections.limit_bound, 0));
  const Value scores = b.reshape(detections.scores, {rows, boxes});

  // For each row, the numbers of its boxes and then -1. Only those that score enough are sorted.
  const Value chosen = b.repeat(rows, {}, [&](const Values& trip) {
    const Value own = b.take(scores, trip[0], 0);
    const Value eligible =
        detections.least_score ? b.nonzero(b.gt(own, detections.least_score)) : b.iota(boxes);
    const Dim& count = eligible.dim(0);
    const Value order = b.take(eligible, b.sort(b.take(own, eligible, 0), true, count), 0);
    const Value ranked = b.gather(corners, {kIndexed, kIndexed, 2},
                                  {b.div(trip[0], b.size(shape[1])), b.unsqueeze(order, 1)}, {1, count, 4});
    const Value kept =
        b.suppress(ranked, b.full(DType::Bool, {1, count}, 1), detections.most_overlap, detections.limit);
    const Value numbers = b.take(order, b.nonzero(b.flatten(kept), "kept", most.upper()), 0);
    return Values{b.pad(numbers, {0}, {most - numbers.dim(0)}, -1.0)};
  })[0];
  const Value all = b.flatten(chosen);
  const Value positions = b.unsqueeze(b.nonzero(b.ge(all, 0.0), "selected"), 1);
  Values columns = coordinates(b, positions, {shape[0], shape[1], most});
  columns[2] = b.take(all, positions, 0);
  return b.concat(columns, 1);
}

}  // namespace mlpk::ops
