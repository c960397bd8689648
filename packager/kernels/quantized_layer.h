// What the vector kernels of quantised convolutions, dense layers and depthwise layers are made of. Their
// lanes are output channels.
//
// One instruction multiplies a word of four input bytes by a word of four weights in each lane, and adds all
// four products to the lane's sum. Without it, two instructions on 16-bit halves do the same; x86's
// vpmaddubsw would be faster, but saturates. Both read the same packed weights:
// [panel of 16 channels][word][16][4].
//
// A task first stages a band of input rows in scratch, padded, and with the sign and width that its
// instruction wants.
#pragma once

#include <algorithm>
#include <array>

#include "formats/base/checked.h"
#include "packager/kernels/requantize.h"

namespace mlpk::kernels {

inline constexpr std::string_view kInWords = "in panels of words";  // for Schedule::weights
inline constexpr int64_t kWord = 4;

// Null unless the call is a quantised layer, on a target that has these kernels.
inline const ir::QuantizedFilter* filter_for_vectors(const Kernel& kernel) {
  const auto* conv = kernel.anchor_as<ir::QuantizedConv>();
  return conv != nullptr && !shares_quantized_routines(kernel.settings().target) ? conv->filter.get()
                                                                                 : nullptr;
}

inline int64_t products_per_word(const target::Variant& variant) {
  return variant.byte_dot == target::ByteDot::None ? 2 : 1;
}

class QuantizedLayer {
 public:
  explicit QuantizedLayer(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        node_(kernel.anchor()),
        filter_(*node_.as<ir::QuantizedConv>()->filter),
        sizes_(filter_geometry(node_)),
        dot_(kernel.settings().variant.byte_dot),
        halves_(products_per_word(kernel.settings().variant)),
        flip_((node_.inputs[0].dtype() == DType::I8) == (dot_ == ByteDot::Signed) ? 0 : 128),
        requantizer_(kernel, filter_.output, sizes_.filters) {}

 protected:
  using ByteDot = target::ByteDot;

  static constexpr int64_t kPanelBytes = kQuantizedPanel * kWord;  // of one word for each channel
  static constexpr int64_t kSlack = 128;  // reads and fills run this far past a staged band

  Expr biases(const Dim& channel) const {
    const int32_t offset = dot_ == ByteDot::Signed ? -flip_ : flip_;
    const Expr table = kernel_.constant(dot_ == ByteDot::Signed ? "signed_biases" : "biases", [&] {
      return words_tensor(offset_biases(filter_, offset, round_up(sizes_.filters, kQuantizedPanel)));
    });
    return code_.let("bias", load_words(table, channel));
  }

  // `place` gives the byte, among a channel's `count` words, of each of its weights.
  Expr packed_weights(int64_t count, const std::function<int64_t(int64_t)>& place) const {
    kernel_.require_room(mlpk::ceil_div(sizes_.filters, kQuantizedPanel) * count * kPanelBytes);
    return kernel_.constant("weights", [&] {
      Tensor packed =
          Tensor::zeros(DType::I8, {mlpk::ceil_div(sizes_.filters, kQuantizedPanel), count, kPanelBytes});
      const auto* weight = filter_.weights.data<int8_t>();
      for (int64_t k = 0; k < filter_.weights.size() / sizes_.filters; ++k) {
        const int64_t byte = place(k);
        int8_t* row = packed.mutable_data<int8_t>() + byte / kWord * kPanelBytes + byte % kWord;
        for (int64_t m = 0; m < sizes_.filters; ++m)
          row[m / kQuantizedPanel * count * kPanelBytes + m % kQuantizedPanel * kWord] = *weight++;
      }
      return packed;
    });
  }

  Expr weights_of_half(const Expr& whole, int64_t half) const {
    return code_.let("weight", halves_ == 1 ? whole : words("mlpk_qpairs", {whole, word(half)}));
  }

  void accumulate(const Expr& sum, const Expr& x, const Expr& weights) const {
    constexpr std::array kFunctions = {"mlpk_qdot_halves", "mlpk_qdot_unsigned", "mlpk_qdot_signed"};
    code_.assign(sum, words(kFunctions[static_cast<size_t>(dot_)], {sum, x, weights}));
  }

  void stage(const Expr& to, const Dim& from, const Dim& count, int64_t size) const {
    const Expr input = kernel_.memory(node_.inputs[0]).pointer;
    code_.run(
        kir::call(kir::kVoid, "mlpk_qstage", {to, offset(input, from), count, word(flip_), word(size)}));
  }

  // The input under `rows` rows of the result, from `top` on, with `pitch` elements of `size` bytes a row.
  void stage_rows(const Expr& staged, const Dim& image, const Dim& top, int64_t rows, int64_t pitch,
                  int64_t size) const {
    const int64_t length = sizes_.x.input * sizes_.channels;
    const int64_t left = std::min(sizes_.x.before * sizes_.channels, pitch);
    const int64_t copied = std::min(length, pitch - left);
    code_.loop("row", sizes_.y.span(rows), [&](const Dim& row) {
      const Dim y = code_.index("y", top * sizes_.y.stride - sizes_.y.before + row);
      const auto at = [&](int64_t element) { return offset(staged, (row * pitch + element) * size); };
      const auto fill = [&](int64_t first, int64_t count) {
        if (count == 0) return;
        code_.run(kir::call(kir::kVoid, "mlpk_qfill",
                            {at(first), Dim(count), word((filter_.zero & 255) ^ flip_), word(size)}));
      };
      const auto copy = [&] {
        fill(0, left);
        if (copied > 0) stage(at(left), (image * sizes_.y.input + y) * length, copied, size);
        fill(left + copied, pitch - left - copied);
      };
      code_.when(kir::within(y, sizes_.y.input), copy, [&] { fill(0, pitch); });
    });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const ir::Node& node_;
  const ir::QuantizedFilter& filter_;
  ir::FilterGeometry sizes_;
  ByteDot dot_;
  int64_t halves_;  // products for each word of weights
  int32_t flip_;
  Requantizer requantizer_;
};

}  // namespace mlpk::kernels
