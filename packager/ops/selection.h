// Operations whose result's size depends on the data. Each binds a new symbol for that size.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// i64 [rank, count]: the coordinates of the elements that are not zero, in row-major order.
ir::Value nonzero_coordinates(ir::Builder& b, ir::Value x);

// All i64. NaN equals NaN here.
struct Distinct {
  ir::Value firsts;  // [count]: where each distinct row first stands
  ir::Value groups;  // [rows]: which of those each row equals
  ir::Value counts;  // [count]
};

// Of the rows of a matrix: in lexicographic order if `sorted`, or else in the order of their first places.
Distinct distinct_rows(ir::Builder& b, ir::Value matrix, bool sorted);

struct Detections {
  ir::Value corners;        // f32 [batch, boxes, 4]: two opposite corners of each box
  ir::Value scores;         // f32 [batch, classes, boxes]
  ir::Value limit;          // i64 scalar: the most boxes kept for each class
  int64_t limit_bound = 0;  // what `limit` cannot exceed
  ir::Value most_overlap;   // f32 scalar: a box that overlaps a better one by more is dropped
  ir::Value least_score;    // f32 scalar that a score must be above; may be absent
};

// i64 [count, 3]: image, class and box of each box kept; within a class, the best first.
ir::Value non_max_suppression(ir::Builder& b, const Detections& detections);

}  // namespace mlpk::ops
