#include "packager/plan/overlap.h"

#include <algorithm>

#include "packager/ir/quantized.h"

namespace mlpk::plan {
namespace {

std::optional<int64_t> convolution_lead(const ir::Node& node) {
  constexpr int64_t kTogether = 3;  // pixels that are written before the next are read
  const ir::FilterGeometry sizes = filter_geometry(node);
  const int64_t channels = sizes.channels;
  struct Axis {
    int64_t input, output, stride, before;
  };
  const auto at_most = [](const ir::FilterGeometry::Axis& axis) {
    return Axis{axis.input.upper(), axis.output.upper(), axis.stride, axis.before.upper()};
  };
  const Axis y = at_most(sizes.y);
  const Axis x = at_most(sizes.x);
  constexpr int64_t kMostPixels = 1 << 20;  // each is tried, and such a map is no microcontroller's
  if (y.output * x.output > kMostPixels) return std::nullopt;
  const auto first_read = [](const Axis& axis, int64_t position) {
    return std::clamp<int64_t>(position * axis.stride - axis.before, 0, axis.input);
  };
  const int64_t pitch = sizes.filters * byte_size(node.types[0].dtype);
  const int64_t image_bytes = y.input * x.input * channels;
  int64_t lead = 0;
  int64_t needed = image_bytes;  // the lowest byte that this pixel or a later one reads
  for (int64_t pixel = y.output * x.output - 1; pixel >= 0; --pixel) {
    needed = std::min(
        needed, (first_read(y, pixel / x.output) * x.input + first_read(x, pixel % x.output)) * channels);
    lead = std::max(lead, (pixel + kTogether) * pitch - needed);
  }
  const int64_t growth = std::max<int64_t>(y.output * x.output * pitch - image_bytes, 0);
  return lead + (node.types[0].shape[0].upper() - 1) * growth;
}

// Whether each byte of the buffer is read only for the same byte of the result. Other types are left apart,
// since a compiler may vectorise them where it knows that.
bool maps_bytes(const Call& call, int buffer) {
  const ir::Value result = call.results[0];
  const auto is_in_step = [&](const auto& read) {
    const auto& [value, view] = read;
    return view.buffer != buffer || (value.shape() == result.shape() && byte_size(value.dtype()) == 1 &&
                                     is_dense(view, value.shape()));
  };
  return is_bytes(result.dtype()) && is_dense(call.destinations[0], result.shape()) &&
         std::ranges::all_of(call.memory, is_in_step) &&
         std::ranges::all_of(call.nodes, [](const ir::Node* node) { return is_pointwise(*node); });
}

}  // namespace

std::optional<int64_t> lead_over(const Call& call, int buffer) {
  const bool from_start = std::ranges::all_of(
      call.memory, [&](const auto& read) { return read.second.buffer != buffer || read.second.offset == 0; });
  if (!from_start || call.destinations[0].offset != 0) return std::nullopt;
  if (call.anchor == nullptr) return maps_bytes(call, buffer) ? std::optional(0) : std::nullopt;
  if (call.anchor->as<ir::QuantizedAdd>() != nullptr) return 0;
  if (call.anchor->as<ir::QuantizedConv>() != nullptr) return convolution_lead(*call.anchor);
  return std::nullopt;
}

}  // namespace mlpk::plan
