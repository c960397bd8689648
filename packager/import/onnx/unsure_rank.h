// What may follow a Squeeze without axes, where a free size could be 1.
//
// ONNX then drops that axis, so the rank depends on the call. Ranks are fixed here, and the axis stays. That
// gives the same elements as long as every later node counts its axes from the end, and stops short of that
// one:
//
//   [batch,1,3] -> Squeeze -> Sigmoid -> Softmax(axis=-1)     the same at batch = 1
//   [batch,1,3] -> Squeeze -> Softmax(axis=0)                 not the same
#pragma once

#include <memory>
#include <span>
#include <string>

#include "packager/import/onnx/datum.h"

namespace mlpk::import {

struct Translation;

struct UnsureRank {
  std::string squeeze;  // the node
  ir::Shape sizes;      // of the axes that it kept
  int last_axes = 0;    // how many follow all of those
};

// Hands the inputs' doubt on to the outputs of a node that has just been imported, whose new nodes are
// `added`. If its meaning depends on the rank, calls rule_out_unsure_rank() instead.
void follow_unsure_rank(Translation& translation, const onnx::Node& node, int opset,
                        std::span<const Datum> inputs, std::span<const std::unique_ptr<const ir::Node>> added,
                        std::vector<Datum>& outputs);

// Refuses a free dimension that may be 1. A size that comes from the data fails the call when it is 1.
void rule_out_unsure_rank(Translation& translation, const Datum& datum);

}  // namespace mlpk::import
