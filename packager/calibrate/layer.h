// A layer is a node with float weights that could be narrower: a convolution, a product, or a lookup.
//
// Its weights are seen as a matrix with a row for each filter, or for each entry of a table. Along a row, the
// depth, run the taps, and within each the channels of the filter's group.
#pragma once

#include <optional>

#include "packager/calibrate/numbers.h"
#include "packager/ir/function.h"
#include "packager/ir/window.h"

namespace mlpk::calibrate {

using ir::Fn;
using ir::Value;

struct Layer {
  const ir::Function* function = nullptr;
  const ir::Node* node = nullptr;
  ir::Constant weights;
  bool is_by_rows = false;  // whether the weights lie as [filters, depth]
  int64_t filters = 0;
  int64_t depth = 0;
  int64_t channels = 0;  // of the input, in all groups
  int64_t groups = 1;

  // Constants for each channel that follow the node, such as a batch normalisation, make `end` of its result:
  // result * gain + bias.
  ir::Value end;
  Channels gain;
  Channels bias;

  size_t first_sharer = 0;  // the first layer that has these weights
  bool is_shared = false;
  bool is_tied = false;  // shared between a table and a product

  bool is_beside_cache = false;  // whether its function has one
  std::optional<size_t> site;    // of its input, if that has one

  bool is_table() const { return node->is<ir::Gather>(); }
  bool is_padded() const { return node->is<ir::Conv>() && ir::SlidingWindow(*node).is_padded(); }
  int64_t group_channels() const { return channels / groups; }

  // What calibration looks at: the input, or the rows that a table gives.
  ir::Value activations() const { return is_table() ? node->result() : node->inputs[0]; }

  Matrix matrix() const;

  // For each weight, the number of the channel that it multiplies; and the sums in the other direction.
  Matrix spread(const Channels& numbers) const;
  Channels by_channel(const Matrix& numbers) const;

  // The sums of these weights over windows that are made of neighbouring columns of `x`.
  Matrix applied(const Matrix& matrix, const Matrix& x) const;
};

// With no gain and no bias yet. A lookup must be known to be an embedding.
std::optional<Layer> as_layer(const ir::Node& node);

// Takes `step`, which alone reads `x`, into the layer's gain and bias, if it fits there.
bool absorb(const ir::Node& step, ir::Value x, Layer& layer);

}  // namespace mlpk::calibrate
