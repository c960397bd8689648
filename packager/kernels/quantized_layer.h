// What the vector kernels of quantised convolutions, dense layers and depthwise layers are made of. Their
// lanes are output channels, and their weights are packed as [group][panel of 16 channels][word][16][4
// bytes].
//
// A task first stages a band of the input in scratch, padded, and with the sign and width that its
// instruction wants.
#pragma once

#include "packager/kernels/generators.h"
#include "packager/kernels/requantize.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {

inline constexpr std::string_view kInWords = "in panels of words";  // for Schedule::weights

// The only cost of a quantised layer of that kind, on a target that has these kernels.
template <bool kIsDepthwise>
Cost quantized_cost(Kernel& kernel) {
  const auto* conv = kernel.anchor_as<ir::QuantizedConv>();
  const bool fits = conv != nullptr && !kernel.is_small() && conv->filter->is_depthwise() == kIsDepthwise;
  return fits ? Cost(1) : std::nullopt;
}

// A line of results that is longer than this is cut into bands.
inline constexpr int64_t kLongestBand = 512;

class QuantizedLayer {
 public:
  explicit QuantizedLayer(Kernel& kernel);

 protected:
  static constexpr int64_t kPanelBytes = kQuantizedPanel * kWord;  // of one word for each channel
  static constexpr int64_t kSlack = 128;  // reads and fills run this far past a staged band

  Expr biases(const Dim& channel) const;
  // The sums less the weights' zero points times `inputs`, the sum of the staged window.
  Expr centred(const Expr& sums, const Dim& channel, const Expr& inputs) const;

  // `place` gives the byte, among a channel's `count` words, of each of its weights. With `nibbles`, two
  // words share one, and each weight is 8 too large.
  Expr packed_weights(int64_t count, const std::function<int64_t(int64_t)>& place,
                      bool nibbles = false) const;

  void stage(const Expr& to, const Dim& from, const Dim& count, int64_t size) const;

  // The input under a band, in elements of `size` bytes. `band` has the image, and the band's row and column
  // among the bands.
  void stage_rows(const Index& band, int64_t size) const;

  // Whether position `i` of a tile that starts at `first` lies within the extent.
  static Expr is_inside(const Dim& first, int64_t i, int64_t tile, const Dim& extent);

  Kernel& kernel_;
  kir::Builder& code_;
  const ir::Node& node_;
  const ir::QuantizedFilter& filter_;
  ir::FilterGeometry sizes_;
  int64_t groups_;  // 1 if it is depthwise
  ByteProducts products_;
  int64_t halves_;  // instructions for each word of weights
  int32_t flip_;
  Requantizer requantizer_;
  int64_t tile_height_;
  int64_t band_height_;
  int64_t band_width_;
  Expr staged_;  // the input under a band
  Expr weights_;

 private:
  bool stages_signed() const {
    return products_ == ByteProducts::Signed || products_ == ByteProducts::SignedMatrix;
  }
};

}  // namespace mlpk::kernels
