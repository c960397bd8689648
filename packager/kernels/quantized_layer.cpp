#include "packager/kernels/quantized_layer.h"

#include <algorithm>

namespace mlpk::kernels {

QuantizedLayer::QuantizedLayer(Kernel& kernel)
    : kernel_(kernel),
      code_(kernel.code()),
      node_(kernel.anchor()),
      filter_(*node_.as<ir::QuantizedConv>()->filter),
      sizes_(filter_geometry(node_)),
      groups_(filter_.is_depthwise() ? 1 : filter_.groups),
      products_(byte_products(kernel.settings().variant)),
      halves_(staged_bytes(products_)),
      flip_((node_.inputs[0].dtype() == DType::I8) == stages_signed() ? 0 : 128),
      requantizer_(kernel, filter_.output, sizes_.filters, groups_),
      tile_height_(kernel.schedule().tile_lines),
      band_height_(kernel.schedule().block_lines),
      band_width_(kernel.schedule().block_rows) {}

Expr QuantizedLayer::biases(const Dim& channel) const {
  const Expr table = kernel_.constant(stages_signed() ? "signed_biases" : "biases", [&] {
    return words_tensor(
        offset_biases(filter_, stages_signed() ? -flip_ : flip_, padded_channels(sizes_.filters, groups_)));
  });
  return code_.let("bias", load_words(table, channel));
}

Expr QuantizedLayer::centred(const Expr& sums, const Dim& channel, const Expr& inputs) const {
  const std::vector<int32_t>& zeros = filter_.weight_zeros;
  const auto table = [&] {
    std::vector<int32_t> padded = zeros;
    padded.resize(padded_channels(sizes_.filters, groups_));
    return words_tensor(padded);
  };
  const bool are_alike = std::ranges::count(zeros, zeros[0]) == std::ssize(zeros);
  const Expr factors =
      are_alike ? splat_word(zeros[0]) : load_words(kernel_.constant("weight_zeros", table), channel);
  return operate(ir::Fn::Sub, {sums, operate(ir::Fn::Mul, {factors, inputs})});
}

Expr QuantizedLayer::packed_weights(int64_t count, const std::function<int64_t(int64_t)>& place,
                                    bool nibbles) const {
  const int64_t filters = sizes_.filters / groups_;
  const int64_t panels = ceil_div(filters, kQuantizedPanel);
  const int64_t rows = nibbles ? count / 2 : count;
  kernel_.require_room(groups_ * panels * rows * kPanelBytes);
  return kernel_.constant("weights", [&] {
    Tensor packed = Tensor::zeros(DType::U8, {groups_ * panels, rows, kPanelBytes});
    std::fill_n(packed.mutable_data<uint8_t>(), nibbles ? packed.size() : 0, 0x88);
    const auto* weight = filter_.weights.data<uint8_t>();
    for (int64_t k = 0; k < filter_.weights.size() / sizes_.filters; ++k) {
      const int64_t number = place(k) / kWord;
      const int shift = nibbles ? static_cast<int>(number % 2 * 4) : 0;
      uint8_t* row =
          packed.mutable_data<uint8_t>() + (nibbles ? number / 2 : number) * kPanelBytes + place(k) % kWord;
      for (int64_t group = 0; group < groups_; ++group, row += panels * rows * kPanelBytes) {
        for (int64_t m = 0; m < filters; ++m, ++weight)
          row[m / kQuantizedPanel * rows * kPanelBytes + m % kQuantizedPanel * kWord] ^=
              (*weight & (nibbles ? 0xf : 0xff)) << shift;
      }
    }
    return packed;
  });
}

void QuantizedLayer::stage(const Expr& to, const Dim& from, const Dim& count, int64_t size) const {
  const Expr input = kernel_.memory(node_.inputs[0]).pointer;
  code_.run("mlpk_qstage", {to, offset(input, from), count, word(flip_), word(size)});
}

Expr QuantizedLayer::is_inside(const Dim& first, int64_t i, int64_t tile, const Dim& extent) {
  const bool certain = i == 0 || (extent.is_constant() && i <= (extent.upper() - 1) % tile);
  return certain ? kir::boolean(true) : less(Expr(first + i), extent);
}

void QuantizedLayer::stage_rows(const Index& band, int64_t size) const {
  const int64_t span = sizes_.x.span(band_width_);
  const Dim first = code_.index("left_edge", band[2] * band_width_ * sizes_.x.stride - sizes_.x.before);
  const Dim begin = code_.index("begin", ir::min(ir::max(-first, 0), span));
  const Dim end = code_.index("end", ir::max(ir::min(sizes_.x.input - first, span), begin));
  code_.loop("row", sizes_.y.span(band_height_), [&](const Dim& row) {
    const Dim y = code_.index("y", band[1] * band_height_ * sizes_.y.stride - sizes_.y.before + row);
    const auto at = [&](const Dim& pixel) {
      return offset(staged_, (row * span + pixel) * sizes_.channels * size);
    };
    const auto fill = [&](const Dim& from, const Dim& to) {
      if (from == to) return;
      code_.run("mlpk_qfill",
                {at(from), (to - from) * sizes_.channels, word((filter_.zero & 255) ^ flip_), word(size)});
    };
    const auto copy = [&] {
      fill(0, begin);
      code_.when(less(Expr(begin), end), [&] {
        stage(at(begin), ((band[0] * sizes_.y.input + y) * sizes_.x.input + first + begin) * sizes_.channels,
              (end - begin) * sizes_.channels, size);
      });
      fill(end, span);
    };
    code_.when(kir::within(y, sizes_.y.input), copy, [&] { fill(0, span); });
  });
}

}  // namespace mlpk::kernels
