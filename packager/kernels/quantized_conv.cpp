// Quantised convolutions and dense layers on vectors. Words of the staged input are broadcast into a register
// tile. The taps of a row are neighbours in memory, so a 3x3 window on 3 channels is 3 runs of 9 bytes: 9
// words.
#include <algorithm>
#include <limits>

#include "packager/kernels/generators.h"
#include "packager/kernels/quantized_layer.h"

namespace mlpk::kernels {
namespace {

// The pixels that tiles cover. Those of a pointwise layer, in all images, are one line.
int64_t lines_of(const ir::FilterGeometry& sizes) { return sizes.is_pointwise() ? 1 : sizes.y.output; }
Dim line_length(const ir::FilterGeometry& sizes, const ir::Node& node) {
  return sizes.is_pointwise() ? ir::product(std::span(node.types[0].shape).first(3)) : Dim(sizes.x.output);
}

Schedule with_best_tile(const Kernel& kernel, const ir::FilterGeometry& sizes, int64_t length) {
  constexpr int64_t kMostPixels = 8;
  const int64_t registers = kernel.settings().variant.registers;
  const int64_t per_panel = kQuantizedPanel / kernel.width();
  const int64_t all_panels = mlpk::ceil_div(sizes.filters, kQuantizedPanel);
  const int64_t lines = lines_of(sizes);
  Schedule best{.tile = {1, static_cast<int>(per_panel)}};
  double least = std::numeric_limits<double>::infinity();
  for (int64_t panels = 1; panels <= all_panels && panels * per_panel <= kMostPixels; ++panels) {
    const int64_t vectors = panels * per_panel;
    const int64_t most = std::clamp<int64_t>((registers - 2) / vectors - 1, 1, kMostPixels);
    for (int64_t height = 1; height <= std::min(most, lines); ++height) {
      for (int64_t width = 1; width * height <= most && width <= length; ++width) {
        // The time of a step: its products, unless it waits for their results, and a share for its loads.
        const auto step = [&](int64_t count) {
          const int64_t pixels = height * width;
          return static_cast<double>(std::max<int64_t>(pixels * count, 8)) +
                 0.3 * static_cast<double>(pixels + 2 * count);
        };
        const int64_t whole_blocks = all_panels / panels;
        const int64_t rest = all_panels % panels * per_panel;
        const double cost =
            static_cast<double>(mlpk::ceil_div(lines, height) * mlpk::ceil_div(length, width)) *
            (static_cast<double>(whole_blocks) * step(vectors) + (rest > 0 ? step(rest) : 0));
        if (cost >= least) continue;
        least = cost;
        best = {.tile = {static_cast<int>(width), static_cast<int>(vectors)}, .tile_lines = height};
      }
    }
  }
  return best;
}

// A band should stay in the first cache, with enough pixels to be worth a pass over the weights.
Schedule offer(Kernel& kernel) {
  constexpr int64_t kFewestPixels = 48;
  const target::Variant& variant = kernel.settings().variant;
  const ir::FilterGeometry sizes = filter_geometry(kernel.anchor());
  const int64_t length = line_length(sizes, kernel.anchor()).upper();
  Schedule s = with_best_tile(kernel, sizes, length);
  const int64_t pixel_bytes = sizes.channels * products_per_word(variant) * sizes.x.stride * sizes.y.stride +
                              int64_t{s.tile.vectors} * kernel.width();
  const int64_t pixels = std::max(variant.l1_bytes / 2 / pixel_bytes, kFewestPixels);
  s.block_rows =
      round_up(sizes.is_pointwise() ? std::clamp<int64_t>(length, 1, pixels) : length, s.tile.rows);
  s.block_lines = round_up(std::min(mlpk::ceil_div(pixels, s.block_rows), lines_of(sizes)), s.tile_lines);
  s.weights = kInWords;
  return s;
}

class Convolution : QuantizedLayer {
 public:
  explicit Convolution(Kernel& kernel)
      : QuantizedLayer(kernel),
        pointwise_(sizes_.is_pointwise()),
        height_(lines_of(sizes_)),
        width_(line_length(sizes_, node_)),
        runs_(sizes_.x.dilation == 1 ? 1 : sizes_.x.taps),
        run_bytes_(sizes_.x.taps / runs_ * sizes_.channels),
        run_words_(mlpk::ceil_div(run_bytes_, kWord)),
        depth_words_(sizes_.y.taps * runs_ * run_words_),
        panels_(int64_t{kernel.schedule().tile.vectors} * kernel.width() / kQuantizedPanel),
        tile_height_(kernel.schedule().tile_lines),
        tile_width_(kernel.schedule().tile.rows),
        band_height_(kernel.schedule().block_lines),
        band_width_(kernel.schedule().block_rows),
        pitch_((pointwise_ ? band_width_ : sizes_.x.span(band_width_)) * sizes_.channels) {}

  void write() {
    staged_ = kernel_.scratch("staged", DType::U8, (sizes_.y.span(band_height_) * pitch_ + kSlack) * halves_);
    weights_ = packed_weights(
        depth_words_, [&](int64_t k) { return k / run_bytes_ * run_words_ * kWord + k % run_bytes_; });
    const int64_t block_channels = panels_ * kQuantizedPanel;
    const int64_t whole_blocks = sizes_.filters / block_channels;
    const int64_t blocks = mlpk::ceil_div(sizes_.filters, block_channels);
    const ir::Shape bands = {pointwise_ ? 1 : node_.types[0].shape[0], mlpk::ceil_div(height_, band_height_),
                             ceil_div(width_, band_width_)};
    const Expr current = code_.variable("staged_band", Dim(-1));
    kernel_.tasks(ir::product(bands) * blocks, quantized_work(node_), [&](const Dim& task) {
      const Dim number = code_.index("band", floor_div(task, blocks));
      const Dim block = code_.index("block", task - number * blocks, 0, blocks - 1);
      Index band = unflatten(number, bands);
      for (size_t i = 0; i < band.size(); ++i) band[i] = code_.index("i", band[i], 0, bands[i].upper() - 1);
      code_.when(negation(equal(current, number)), [&] {
        stage_band(band);
        code_.assign(current, number);
      });
      const auto last = [&] { multiply_band(band, whole_blocks * panels_, sizes_.filters % block_channels); };
      code_.when(
          less(Expr(block), Dim(whole_blocks)), [&] { multiply_band(band, block * panels_, block_channels); },
          last);
    });
  }

 private:
  void stage_band(const Index& band) const {
    if (pointwise_) {
      const Dim first = band[2] * band_width_;
      stage(staged_, first * sizes_.channels, ir::min(width_ - first, band_width_) * sizes_.channels,
            halves_);
    } else {
      stage_rows(staged_, band[0], band[1] * band_height_, band_height_, pitch_, halves_);
    }
  }

  // The staged byte that the first tap of a pixel of the band reads.
  Dim staged_at(const Dim& y, const Dim& x) const {
    return (y * sizes_.y.stride * pitch_ + x * (pointwise_ ? 1 : sizes_.x.stride) * sizes_.channels) *
           halves_;
  }

  void multiply_band(const Index& band, const Dim& panel, int64_t channels) const {
    if (channels == 0) return;
    const Dim top = band[1] * band_height_;
    const Dim left = band[2] * band_width_;
    const Dim down = code_.index("down", ceil_div(ir::min(height_ - top, band_height_), tile_height_));
    const Dim across = code_.index("across", ceil_div(ir::min(width_ - left, band_width_), tile_width_));
    code_.loop("tile_y", down, [&](const Dim& i) {
      code_.loop("tile_x", across, [&](const Dim& j) {
        const Expr input = code_.let("pixels", offset(staged_, staged_at(i * tile_height_, j * tile_width_)));
        const Sums sums = multiply_tile(input, panel, mlpk::ceil_div(channels, kernel_.width()));
        finish_tile(sums, band[0], top + i * tile_height_, left + j * tile_width_, panel, channels);
      });
    });
  }

  using Sums = std::vector<std::vector<Expr>>;  // by pixel and vector

  Sums multiply_tile(const Expr& input, const Dim& panel, int64_t vectors) const {
    Sums sums(tile_height_ * tile_width_);
    for (int64_t v = 0; v < vectors; ++v) {
      const Expr bias = biases(panel * kQuantizedPanel + v * kernel_.width());
      for (std::vector<Expr>& pixel : sums) pixel.push_back(code_.variable("sum", bias));
    }
    code_.loops(ir::Shape{sizes_.y.taps, runs_, run_words_}, [&](const Index& at) {
      const Dim step = panel * depth_words_ + (at[0] * runs_ + at[1]) * run_words_ + at[2];
      const Dim element =
          at[0] * sizes_.y.dilation * pitch_ + at[1] * sizes_.x.dilation * sizes_.channels + at[2] * kWord;
      for (int64_t half = 0; half < halves_; ++half) {
        std::vector<Expr> weights;
        for (int64_t channel = 0; channel < vectors * kernel_.width(); channel += kernel_.width()) {
          const Dim byte = (step + channel / kQuantizedPanel * depth_words_) * kPanelBytes +
                           channel % kQuantizedPanel * kWord;
          weights.push_back(weights_of_half(load_words(weights_, byte), half));
        }
        for (int64_t p = 0; p < std::ssize(sums); ++p) {
          const Dim byte = staged_at(p / tile_width_, p % tile_width_) + element * halves_ + half * kWord;
          const Expr x = code_.let("x", words("mlpk_qbroadcast", {offset(input, byte)}));
          for (int64_t v = 0; v < vectors; ++v) accumulate(sums[p][v], x, weights[v]);
        }
      }
    });
    return sums;
  }

  // A tile may overhang the result. What it has summed there comes from stale scratch, and is dropped.
  void finish_tile(const Sums& sums, const Dim& image, const Dim& top, const Dim& left, const Dim& panel,
                   int64_t channels) const {
    const int64_t width = kernel_.width();
    const auto inside = [](const Dim& first, int64_t i, int64_t tile, const Dim& extent) {
      const bool certain = i == 0 || (extent.is_constant() && i <= (extent.upper() - 1) % tile);
      return certain ? kir::boolean(true) : less(Expr(first + i), extent);
    };
    std::vector<Requantizer::Factors> factors;
    for (int64_t first = 0; first < channels; first += width)
      factors.push_back(requantizer_.factors(panel * kQuantizedPanel + first));
    for (int64_t p = 0; p < std::ssize(sums); ++p) {
      const int64_t y = p / tile_width_;
      const int64_t x = p % tile_width_;
      const Dim position =
          ((image * height_ + top + y) * width_ + left + x) * sizes_.filters + panel * kQuantizedPanel;
      code_.when(both(inside(top, y, tile_height_, height_), inside(left, x, tile_width_, width_)), [&] {
        for (int64_t v = 0; v < std::ssize(factors); ++v) {
          requantizer_.store(position + v * width, requantizer_.scale(sums[p][v], factors[v]),
                             std::min(width, channels - v * width));
        }
      });
    }
  }

  bool pointwise_;
  int64_t height_;
  Dim width_;
  int64_t runs_;  // of neighbouring bytes, in one row of a window
  int64_t run_bytes_;
  int64_t run_words_;
  int64_t depth_words_;
  int64_t panels_;
  int64_t tile_height_;
  int64_t tile_width_;
  int64_t band_height_;
  int64_t band_width_;
  int64_t pitch_;
  Expr staged_;
  Expr weights_;
};

}  // namespace

const Generator kQuantizedConv = {.algorithm = "qconv",
                                  .family = "qconv",
                                  .cost =
                                      [](Kernel& kernel) {
                                        const ir::QuantizedFilter* filter = filter_for_vectors(kernel);
                                        return filter != nullptr && !filter->depthwise ? Cost(1)
                                                                                       : std::nullopt;
                                      },
                                  .write = [](Kernel& kernel) { Convolution(kernel).write(); },
                                  .offer = offer};

}  // namespace mlpk::kernels
