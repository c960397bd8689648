// Convolution and pooling as model formats describe them, on channels-last tensors.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// [N, C, spatial...] to [N, spatial..., C], and back.
ir::Value to_channels_last(ir::Builder& b, ir::Value x);
ir::Value to_channels_first(ir::Builder& b, ir::Value x);

// Of a channels-last tensor.
inline ir::Shape spatial_shape(ir::Value x) { return {x.shape().begin() + 1, x.shape().end() - 1}; }

enum class Padding : uint8_t {
  Explicit,
  SameUpper,  // the result's size is ceil(size / stride), with any odd padding at the end
  SameLower,  // likewise, at the start
};

// One element for each spatial axis.
struct WindowSpec {
  ir::Ints taps;
  ir::Ints strides;
  ir::Ints dilations;
  Padding padding = Padding::Explicit;
  ir::Ints before;  // for Padding::Explicit
  ir::Ints after;
  bool ceil_mode = false;  // keeps a last window that overhangs, if it starts before the end of the input
  bool keeps_only_window = false;  // where none fits, keeps one that overhangs by less than a stride
};

struct PlacedWindow {
  ir::Ints taps;
  ir::Window window;
  std::vector<ir::Dim> after;  // the padding at the end, without any overhang
  ir::Shape result;            // the spatial extents
};

// Works out the padding and the result's size for an input of these spatial extents. An input that has
// elements must have room for a window.
PlacedWindow place_window(ir::Builder& b, const WindowSpec& spec, const ir::Shape& spatial);

ir::Value average_pool(ir::Builder& b, ir::Value x, const PlacedWindow& placed, bool count_padding);

// The gradient of Conv: [N, spatial..., C] x [taps..., C / groups, M] -> [N, result..., M], in which input
// position i and tap t add to position i * stride + t * dilation - before.
ir::Value conv_transpose(ir::Builder& b, ir::Value x, ir::Value weights, const ir::Window& window,
                         int64_t groups, const ir::Shape& spatial_result);

// Pads x so that no window of these taps leaves it, and takes the padding out of `window`.
ir::Value pad_for_window(ir::Builder& b, ir::Value x, ir::Operand fill, const ir::Ints& taps,
                         ir::Window& window, const ir::Shape& spatial_result);

}  // namespace mlpk::ops
