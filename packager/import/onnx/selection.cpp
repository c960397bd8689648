#include "packager/ops/selection.h"

#include <limits>

#include "packager/import/onnx/context.h"
#include "packager/import/onnx/scope.h"
#include "packager/ops/movement.h"

namespace mlpk::import {

namespace {

void non_zero(Context& c) { c.output(ops::nonzero_coordinates(c.builder(), c.input(0))); }

// The positions of a mask's true elements. A known mask gives a constant size.
Value true_positions(Context& c, Value mask) {
  const auto known = c.known().constant(mask);
  if (!known) return c.builder().nonzero(mask);
  c.translation().budget.spend_on_bytes(known->size() * sizeof(int64_t));
  Ints positions;
  for (int64_t i = 0; i < known->size(); ++i) {
    if (known->as_int(i) != 0) positions.push_back(i);
  }
  return c.builder().ints(positions);
}

void compress(Context& c) {
  Builder& b = c.builder();
  const Value x = c.has_attr("axis") ? c.input(0) : b.flatten(c.input(0));
  const int axis = c.axis_attr("axis", 0, x.rank());
  const Value mask = b.cast(c.input(1, 1), DType::Bool);
  c.output(b.take(x, true_positions(c, b.slice(mask, 0, 0, min(mask.dim(0), x.dim(axis)))), axis));
}

void unique(Context& c) {
  Builder& b = c.builder();
  const Value x = c.has_attr("axis") ? c.input(0) : b.flatten(c.input(0));
  const int axis = c.axis_attr("axis", 0, x.rank());
  const Value matrix = ops::flatten_from(b, b.move_axis(x, axis, 0), 1);
  const ops::Distinct distinct = ops::distinct_rows(b, matrix, c.flag_attr("sorted", true));
  c.output(0, b.take(x, distinct.firsts, axis));
  c.output(1, distinct.firsts);
  c.output(2, distinct.groups);
  c.output(3, distinct.counts);
}

// The axis bounds K, so it need not be known.
Dim top_count(Context& c, const Dim& available) {
  if (c.opset() < 10) return c.int_attr("k");
  const Value k = c.builder().reshape(c.input(1), {});
  const auto known = c.known().sizes(k);
  return known ? known->front() : c.builder().bind(k, "k", 0, available.upper());
}

void top_k(Context& c) {
  Builder& b = c.builder();
  const int axis = c.axis_attr("axis", -1, c.input(0).rank());
  const Value x = b.move_axis(c.input(0), axis, -1);
  const Dim count = top_count(c, x.dim(-1));
  b.require_le(0, count, "zero and K");
  b.require_le(count, x.dim(-1), "K and the size of the axis");
  c.ignore_attr("sorted");  // without it any order will do
  const Value order = b.sort(x, c.flag_attr("largest", true), count);
  c.output(0, b.move_axis(b.take_along(x, order, -1), -1, axis));
  c.output(1, b.move_axis(order, -1, axis));
}

void non_max_suppression(Context& c) {
  Builder& b = c.builder();
  const auto scalar = [&](int index) {
    return c.has_elements(index) ? b.reshape(c.input(index), {}) : Value();
  };
  ops::Detections detections = {.corners = c.input(0, 3),
                                .scores = c.input(1, 3),
                                .limit = scalar(2),
                                .most_overlap = scalar(3),
                                .least_score = scalar(4)};
  b.require_eq(detections.corners.dim(0), detections.scores.dim(0), "the batch sizes of boxes and scores");
  b.require_eq(detections.corners.dim(1), detections.scores.dim(2), "the numbers of boxes and scores");
  b.require_eq(detections.corners.dim(2), 4, "the last size of boxes and 4");
  if (!detections.limit) detections.limit = b.size(0);
  if (!detections.most_overlap) detections.most_overlap = b.scalar(DType::F32, 0);
  const auto limit = c.known().range(detections.limit);
  detections.limit_bound =
      std::min(limit ? limit->max : std::numeric_limits<int64_t>::max(), detections.scores.dim(2).upper());
  if (c.flag_attr("center_point_box")) {
    const Value centers = b.slice(detections.corners, 2, 0, 2);
    const Value halves = b.mul(b.slice(detections.corners, 2, 2, 2), 0.5);
    detections.corners = b.concat({b.sub(centers, halves), b.add(centers, halves)}, 2);
  }
  c.output(ops::non_max_suppression(b, detections));
}

}  // namespace

std::vector<Operator> selection_operators() {
  return {
      Operator("NonZero", non_zero).since(9),
      Operator("Compress", compress).since(9).moves(),
      Operator("Unique", unique).since(11).type_sensitive(),
      Operator("TopK", top_k),
      Operator("NonMaxSuppression", non_max_suppression).since(10),
  };
}

}  // namespace mlpk::import
