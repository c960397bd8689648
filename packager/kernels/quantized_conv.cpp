// Quantised convolutions and dense layers on vectors. Words of the staged input are broadcast into a register
// tile. The taps of a row are neighbours in memory, so a 3x3 window on 3 channels is 3 runs of 9 bytes: 9
// words.
#include <algorithm>
#include <limits>

#include "packager/kernels/quantized_layer.h"

namespace mlpk::kernels {
namespace {

// The pixels that tiles cover. Those of a pointwise layer, in all images, are one line.
Dim lines_of(const ir::FilterGeometry& sizes) { return sizes.is_pointwise() ? 1 : sizes.y.output; }
Dim line_length(const ir::FilterGeometry& sizes, const ir::Node& node) {
  return sizes.is_pointwise() ? ir::product(std::span(node.types[0].shape).first(3)) : sizes.x.output;
}

Schedule with_best_tile(const Kernel& kernel, const ir::FilterGeometry& sizes, int64_t length) {
  constexpr int64_t kMostPixels = 8;
  const int64_t registers = kernel.settings().variant.registers;
  const int64_t per_panel = kQuantizedPanel / kernel.width();
  const int64_t all_panels =
      mlpk::ceil_div(sizes.filters / kernel.anchor_as<ir::QuantizedConv>()->filter->groups, kQuantizedPanel);
  const int64_t lines = lines_of(sizes).upper();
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

// Widening weights in the tile's loop takes registers that the sums need. So where enough pixels share them,
// a task widens its panels into scratch first.
bool widens_weights(const Kernel& kernel, int64_t depth_words) {
  constexpr int64_t kFewestPixels = 16;
  constexpr int64_t kMostBytes = int64_t{1} << 18;
  const Schedule& s = kernel.schedule();
  return byte_products(kernel.settings().variant) == ByteProducts::Halves &&
         s.block_rows * s.block_lines >= kFewestPixels &&
         depth_words * s.tile.vectors * kernel.width() * 2 * kWord <= kMostBytes;
}

// A band should stay in the first cache, with enough pixels to be worth a pass over the weights.
Schedule offer_quantized_conv(Kernel& kernel) {
  constexpr int64_t kFewestPixels = 48;
  const target::Variant& variant = kernel.settings().variant;
  const ir::FilterGeometry sizes = filter_geometry(kernel.anchor());
  const int64_t length = line_length(sizes, kernel.anchor()).upper();
  Schedule s = with_best_tile(kernel, sizes, length);
  const int64_t pixel_bytes =
      sizes.channels * staged_bytes(byte_products(variant)) * sizes.x.stride * sizes.y.stride +
      int64_t{s.tile.vectors} * kernel.width();
  const int64_t pixels = std::max(variant.l1_bytes / 2 / pixel_bytes, kFewestPixels);
  s.block_rows =
      round_up(sizes.is_pointwise() ? std::clamp<int64_t>(length, 1, pixels) : std::min(length, kLongestBand),
               s.tile.rows);
  s.block_lines =
      round_up(std::min(mlpk::ceil_div(pixels, s.block_rows), lines_of(sizes).upper()), s.tile_lines);
  s.weights = kInWords;
  return s;
}

class QuantizedConvolution : QuantizedLayer {
 public:
  explicit QuantizedConvolution(Kernel& kernel)
      : QuantizedLayer(kernel),
        pointwise_(sizes_.is_pointwise()),
        height_(lines_of(sizes_)),
        width_(line_length(sizes_, node_)),
        filters_(sizes_.filters / groups_),
        nibbles_(filter_.weights.dtype() == DType::I4),
        runs_(sizes_.x.dilation == 1 && groups_ == 1 ? 1 : sizes_.x.taps),
        run_bytes_(sizes_.x.taps / runs_ * (sizes_.channels / groups_)),
        run_words_(round_up(mlpk::ceil_div(run_bytes_, kWord), nibbles_ ? 2 : 1)),
        depth_words_(sizes_.y.taps * runs_ * run_words_),
        panels_(int64_t{kernel.schedule().tile.vectors} * kernel.width() / kQuantizedPanel),
        tile_width_(kernel.schedule().tile.rows),
        pitch_((pointwise_ ? band_width_ : sizes_.x.span(band_width_)) * sizes_.channels) {}

  void write() {
    staged_ = kernel_.scratch("staged", DType::U8, (sizes_.y.span(band_height_) * pitch_ + kSlack) * halves_);
    if (!filter_.weight_zeros.empty())
      totals_ = kernel_.scratch("totals", DType::I32, band_height_ * band_width_);
    weights_ = packed_weights(
        depth_words_, [&](int64_t k) { return k / run_bytes_ * run_words_ * kWord + k % run_bytes_; },
        nibbles_);
    if (widens_weights(kernel_, depth_words_))
      widened_ = kernel_.scratch("widened", DType::U8, 2 * depth_words_ * panels_ * kPanelBytes);
    const int64_t block_channels = panels_ * kQuantizedPanel;
    const int64_t whole_blocks = filters_ / block_channels;
    const ir::Shape bands = {pointwise_ ? 1 : node_.types[0].shape[0], ceil_div(height_, band_height_),
                             ceil_div(width_, band_width_)};
    const ir::Shape tasks = {ir::product(bands), groups_, mlpk::ceil_div(filters_, block_channels)};
    const Expr staged_band = code_.variable("staged_band", Dim(-1));
    const Expr summed_group = code_.variable("summed_group", Dim(-1));
    kernel_.tasks(ir::product(tasks), quantized_work(node_), [&](const Dim& number) {
      const Index task = kernel_.coordinates(number, tasks);
      const Band band{kernel_.coordinates(task[0], bands), task[1]};
      const auto once = [&](const Expr& last, const Dim& key, const std::function<void()>& body) {
        code_.when(negation(equal(last, key)), [&] {
          body();
          code_.assign(last, key);
        });
      };
      once(staged_band, task[0], [&] { stage_band(band.place); });
      if (totals_) once(summed_group, task[0] * groups_ + task[1], [&] { sum_windows(band); });
      code_.when(
          less(Expr(task[2]), Dim(whole_blocks)),
          [&] { multiply_band(band, task[2] * panels_, block_channels); },
          [&] { multiply_band(band, whole_blocks * panels_, filters_ % block_channels); });
    });
  }

 private:
  struct Band {
    Index place;  // the image, and the band's row and column among the bands
    Dim group;
  };

  void stage_band(const Index& band) const {
    const Dim first = band[2] * band_width_;
    if (pointwise_) {
      stage(staged_, first * sizes_.channels, ir::min(width_ - first, band_width_) * sizes_.channels,
            halves_);
    } else {
      stage_rows(band, halves_);
    }
  }

  // The staged byte that the first tap of a pixel of the band reads.
  Dim staged_at(const Dim& y, const Dim& x) const {
    return (y * sizes_.y.stride * pitch_ + x * (pointwise_ ? 1 : sizes_.x.stride) * sizes_.channels) *
           halves_;
  }

  // Gives each tile's first row and column within the band.
  void each_tile(const Band& band, const std::function<void(const Dim& y, const Dim& x)>& body) const {
    const Dim down = code_.index(
        "down", ceil_div(ir::min(height_ - band.place[1] * band_height_, band_height_), tile_height_));
    const Dim across = code_.index(
        "across", ceil_div(ir::min(width_ - band.place[2] * band_width_, band_width_), tile_width_));
    code_.loops(ir::Shape{down, across},
                [&](const Index& tile) { body(tile[0] * tile_height_, tile[1] * tile_width_); });
  }

  // `weights` gets a vector, the first word of a run, and a word within that.
  using Weights = std::function<Expr(int vector, const Dim& run, const Dim& word)>;
  TileValues multiply_tile(const Band& band, const Dim& y, const Dim& x, const std::vector<Expr>& initial,
                           const Weights& weights, bool is_widened = false) const {
    const Expr input = code_.let(
        "pixels", offset(staged_, staged_at(y, x) + band.group * (sizes_.channels / groups_) * halves_));
    const ByteTile tile(kernel_, is_widened ? ByteProducts::WidenedHalves : products_,
                        TileValues(tile_height_ * tile_width_, initial));
    const int together = (nibbles_ && !is_widened) || products_ == ByteProducts::SignedMatrix ? 2 : 1;
    const int64_t parts = is_widened ? 2 : 1;  // of a word
    const int64_t steps = run_words_ * parts;
    code_.loops(ir::Shape{sizes_.y.taps, runs_}, [&](const Index& run) {
      const Dim start = run[0] * sizes_.y.dilation * pitch_ + run[1] * sizes_.x.dilation * sizes_.channels;
      const auto step = [&](const Dim& first, int count) {
        tile.step(
            count,
            [&](int p) {
              return offset(input, staged_at(p / tile_width_, p % tile_width_) + start * halves_ +
                                       first * (kWord * halves_ / parts));
            },
            [&](int v, int next) { return weights(v, (run[0] * runs_ + run[1]) * steps, first + next); });
      };
      code_.loop("k", steps / together, [&](const Dim& k) { step(k * together, together); });
      if (steps % together != 0) step(steps - 1, 1);
    });
    return tile.finish();
  }

  // The weights' zero points multiply each window's sum, which is its product with ones.
  void sum_windows(const Band& band) const {
    const Expr ones = kernel_.constant("ones", [&] {
      Tensor bytes = Tensor::zeros(DType::I8, {run_words_ * kWord});
      std::fill_n(bytes.mutable_data<int8_t>(), run_bytes_, 1);
      return bytes;
    });
    each_tile(band, [&](const Dim& y, const Dim& x) {
      const TileValues sums =
          multiply_tile(band, y, x, {splat_word(0)}, [&](int, const Dim&, const Dim& number) {
            return words("mlpk_qbroadcast", {offset(ones, number * kWord)});
          });
      for (int64_t p = 0; p < std::ssize(sums); ++p) code_.assign(total_at(y, x, p), lane_of(sums[p][0], 0));
    });
  }

  Expr total_at(const Dim& y, const Dim& x, int64_t pixel) const {
    return totals_[(y + pixel / tile_width_) * band_width_ + x + pixel % tile_width_];
  }

  Weights widen(const Weights& weights, int vectors) const {
    const auto place = [=, this](int v, const Dim& step) {
      return (step * vectors + v) * kernel_.width() * kWord;
    };
    const int together = nibbles_ ? 2 : 1;
    code_.loop("k", depth_words_ / together, [&](const Dim& k) {
      for (int i = 0; i < together * vectors; ++i) {
        const Dim number = k * together + i / vectors;
        const Expr stored = code_.let("weights", weights(i % vectors, 0, number));
        for (const int half : {0, 1}) {
          code_.run("mlpk_qstore", {offset(widened_, place(i % vectors, number * 2 + half)),
                                    words("mlpk_qpairs", {stored, word(half)})});
        }
      }
    });
    return [=, this](int v, const Dim& run, const Dim& step) {
      return load_words(widened_, place(v, run + step));
    };
  }

  void multiply_band(const Band& band, const Dim& panel, int64_t channels) const {
    if (channels == 0) return;
    const int64_t rows = depth_words_ / (nibbles_ ? 2 : 1);
    const Expr panels = code_.let(
        "panels", offset(weights_, (band.group * mlpk::ceil_div(filters_, kQuantizedPanel) + panel) * rows *
                                       kPanelBytes));
    const Weights weights = [&](int v, const Dim& run, const Dim& number) {
      const int64_t channel = int64_t{v} * kernel_.width();
      const Dim row =
          (nibbles_ ? floor_div(run + number, 2) : run + number) + channel / kQuantizedPanel * rows;
      const Expr stored = load_words(panels, row * kPanelBytes + channel % kQuantizedPanel * kWord);
      return nibbles_
                 ? words("mlpk_qless_8",
                         {words("mlpk_qfields", {stored, word(floor_mod(number, 2).upper() * 4), word(4)})})
                 : stored;
    };
    const Block block = Simd(kernel_, DType::I32)
                            .block(band.group * filters_ + panel * kQuantizedPanel, channels, sizes_.filters);
    const Weights used = widened_ ? widen(weights, static_cast<int>(block.size())) : weights;
    each_tile(band, [&](const Dim& y, const Dim& x) {
      TileValues sums = multiply_tile(
          band, y, x, mapped<Expr>(block, [&](const Lanes& lanes) { return biases(lanes.first); }), used,
          static_cast<bool>(widened_));
      for (int64_t p = 0; totals_ && p < std::ssize(sums); ++p) {
        for (size_t v = 0; v < block.size(); ++v)
          sums[p][v] = centred(sums[p][v], block[v].first, splat(total_at(y, x, p)));
      }
      finish_tile(sums, band.place[0], band.place[1] * band_height_ + y, band.place[2] * band_width_ + x,
                  block);
    });
  }

  // A tile may overhang the result. What it has summed there comes from stale scratch, and is dropped.
  void finish_tile(const TileValues& sums, const Dim& image, const Dim& top, const Dim& left,
                   const Block& block) const {
    const auto factors = mapped<Requantizer::Factors>(
        block, [&](const Lanes& lanes) { return requantizer_.factors(lanes.first); });
    const auto finish = [&](const Dim& y, const Dim& x, const std::function<Expr(size_t)>& sum) {
      Index index = pointwise_ ? unflatten(left + x, std::span(node_.types[0].shape).first(3))
                               : Index{image, top + y, left + x};
      index.emplace_back();
      code_.interleave(block.size(), [&](size_t v) {
        index.back() = block[v].first;
        kernel_.finish(index, block[v], requantizer_.stored(sum(v), factors[v]));
      });
    };

    // An epilogue is written once, and reads the sums back from the stack.
    if (fused_cost(kernel_.call()) > 0 && sums.size() > 1) {
      const Simd simd(kernel_, DType::I32);
      const auto place = [&](const Dim& pixel, size_t v) {
        return (pixel * std::ssize(block) + static_cast<int64_t>(v)) * simd.width();
      };
      const Expr stack = code_.array("tile", DType::I32, place(std::ssize(sums), 0).upper());
      simd.store_tile(stack, sums, place);
      const auto count = [&](const Dim& extent, const Dim& first, int64_t tile) {
        return floor_mod(extent, tile) == 0 ? Dim(tile) : code_.index("count", ir::min(extent - first, tile));
      };
      code_.loops(ir::Shape{count(height_, top, tile_height_), count(width_, left, tile_width_)},
                  [&](const Index& at) {
                    finish(at[0], at[1],
                           [&](size_t v) { return simd.load(stack, place(at[0] * tile_width_ + at[1], v)); });
                  });
      return;
    }

    for (int64_t p = 0; p < std::ssize(sums); ++p) {
      const int64_t y = p / tile_width_;
      const int64_t x = p % tile_width_;
      code_.when(both(is_inside(top, y, tile_height_, height_), is_inside(left, x, tile_width_, width_)),
                 [&] { finish(y, x, [&](size_t v) { return sums[p][v]; }); });
    }
  }

  bool pointwise_;
  Dim height_;
  Dim width_;
  int64_t filters_;  // in a group
  bool nibbles_;
  int64_t runs_;  // of neighbouring bytes, in one row of a window
  int64_t run_bytes_;
  int64_t run_words_;
  int64_t depth_words_;
  int64_t panels_;
  int64_t tile_width_;
  int64_t pitch_;
  Expr totals_;  // of each window of the band, if the weights have zero points
  Expr widened_;
};

}  // namespace

const Generator kQuantizedConv = {.algorithm = "qconv",
                                  .family = "qconv",
                                  .cost = quantized_cost<false>,
                                  .write = [](Kernel& kernel) { QuantizedConvolution(kernel).write(); },
                                  .offer = offer_quantized_conv};

}  // namespace mlpk::kernels
