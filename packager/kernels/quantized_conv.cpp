// Quantised convolutions and dense layers, on vectors whose lanes are output channels.
//
// One instruction multiplies a word of four input bytes by a word of four weights in each lane, and adds all
// four products to the lane's sum. Without it, two instructions on 16-bit halves do the same; x86's
// vpmaddubsw would be faster, but saturates. Both read the same packed weights: [panel of 16
// channels][word][16][4].
//
// A task first stages a band of input rows in scratch, padded, and with the sign and width that its
// instruction wants. A convolution then broadcasts words from there into a register tile. The taps of a row
// are neighbours in memory, so a 3x3 window on 3 channels is 3 runs of 9 bytes: 9 words.
//
// A depthwise layer has no depth to fill a word with, so its word holds one channel of four neighbouring
// pixels. Moving along a row shifts one pixel in, and a 3x3 window takes 3 products.
#include <algorithm>
#include <limits>

#include "packager/kernels/generators.h"
#include "packager/kernels/requantize.h"
#include "packager/support/checked.h"

namespace mlpk::kernels {
namespace {

using target::ByteDot;

constexpr int64_t kWord = 4;
constexpr int64_t kPanelBytes = kQuantizedPanel * kWord;  // of one word for each channel
constexpr int64_t kSlack = 128;                           // reads and fills run this far past a staged band

// What both kinds of layer are made of.
class Layer {
 public:
  explicit Layer(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        node_(kernel.anchor()),
        filter_(*node_.as<ir::QuantizedConv>()->filter),
        sizes_(filter_geometry(node_)),
        dot_(kernel.settings().variant.byte_dot),
        halves_(dot_ == ByteDot::None ? 2 : 1),
        flip_((node_.inputs[0].dtype() == DType::I8) == (dot_ == ByteDot::Signed) ? 0 : 128),
        requantizer_(kernel, filter_.output, sizes_.filters) {}

 protected:
  Expr biases(const Dim& channel) const {
    const int32_t offset = dot_ == ByteDot::Signed ? -flip_ : flip_;
    const Expr table = kernel_.constant(dot_ == ByteDot::Signed ? "signed_biases" : "biases", [&] {
      return words_tensor(offset_biases(filter_, offset, round_up(sizes_.filters, kQuantizedPanel)));
    });
    return code_.let("bias", load_words(table, channel));
  }

  // `place` gives the byte, among a channel's `count` words, of each of its weights.
  Expr packed_weights(int64_t count, const std::function<int64_t(int64_t)>& place) const {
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

class Convolution : Layer {
 public:
  explicit Convolution(Kernel& kernel)
      : Layer(kernel),
        pointwise_(sizes_.is_pointwise()),
        height_(pointwise_ ? 1 : sizes_.y.output),
        width_(pointwise_ ? ir::product(std::span(node_.types[0].shape).first(3)) : Dim(sizes_.x.output)),
        runs_(sizes_.x.dilation == 1 ? 1 : sizes_.x.taps),
        run_bytes_(sizes_.x.taps / runs_ * sizes_.channels),
        run_words_(mlpk::ceil_div(run_bytes_, kWord)),
        depth_words_(sizes_.y.taps * runs_ * run_words_) {
    choose_tile();
    choose_band();
  }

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
  void choose_tile() {
    constexpr int64_t kMostPixels = 8;
    const int64_t registers = kernel_.settings().variant.registers;
    const int64_t per_panel = kQuantizedPanel / kernel_.width();
    const int64_t all_panels = mlpk::ceil_div(sizes_.filters, kQuantizedPanel);
    double best = std::numeric_limits<double>::infinity();
    for (int64_t panels = 1; panels <= all_panels && panels * per_panel <= kMostPixels; ++panels) {
      const int64_t vectors = panels * per_panel;
      const int64_t most = std::clamp<int64_t>((registers - 2) / vectors - 1, 1, kMostPixels);
      for (int64_t height = 1; height <= std::min(most, height_); ++height) {
        for (int64_t width = 1; width * height <= most && width <= width_.upper(); ++width) {
          // The time of a step: its products, unless it waits for their results, and a share for its loads.
          const auto step = [&](int64_t count) {
            const int64_t pixels = height * width;
            return static_cast<double>(std::max<int64_t>(pixels * count, 8)) +
                   0.3 * static_cast<double>(pixels + 2 * count);
          };
          const int64_t whole_blocks = all_panels / panels;
          const int64_t rest = all_panels % panels * per_panel;
          const double cost =
              static_cast<double>(mlpk::ceil_div(height_, height) * mlpk::ceil_div(width_.upper(), width)) *
              (static_cast<double>(whole_blocks) * step(vectors) + (rest > 0 ? step(rest) : 0));
          if (cost >= best) continue;
          best = cost;
          panels_ = panels;
          tile_height_ = height;
          tile_width_ = width;
        }
      }
    }
  }

  // A band should stay in the first cache, with enough pixels to be worth a pass over the weights.
  void choose_band() {
    constexpr int64_t kFewestPixels = 48;
    const int64_t pixel_bytes =
        sizes_.channels * halves_ * sizes_.x.stride * sizes_.y.stride + panels_ * kQuantizedPanel;
    const int64_t pixels = std::max(kernel_.settings().target.l1_bytes / 2 / pixel_bytes, kFewestPixels);
    band_width_ =
        round_up(pointwise_ ? std::clamp<int64_t>(width_.upper(), 1, pixels) : width_.upper(), tile_width_);
    band_height_ = round_up(std::min(mlpk::ceil_div(pixels, band_width_), height_), tile_height_);
    pitch_ = (pointwise_ ? band_width_ : sizes_.x.span(band_width_)) * sizes_.channels;
  }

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
        const Tile sums = multiply_tile(input, panel, mlpk::ceil_div(channels, kernel_.width()));
        finish_tile(sums, band[0], top + i * tile_height_, left + j * tile_width_, panel, channels);
      });
    });
  }

  using Tile = std::vector<std::vector<Expr>>;  // by pixel and vector

  Tile multiply_tile(const Expr& input, const Dim& panel, int64_t vectors) const {
    Tile sums(tile_height_ * tile_width_);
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
  void finish_tile(const Tile& sums, const Dim& image, const Dim& top, const Dim& left, const Dim& panel,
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

  bool pointwise_;  // then all the pixels of all images are one row
  int64_t height_;
  Dim width_;
  int64_t runs_;  // of neighbouring bytes, in one row of a window
  int64_t run_bytes_;
  int64_t run_words_;
  int64_t depth_words_;
  int64_t panels_ = 1;
  int64_t tile_height_ = 1;
  int64_t tile_width_ = 1;
  int64_t band_height_ = 1;
  int64_t band_width_ = 1;
  int64_t pitch_ = 0;
  Expr staged_;
  Expr weights_;
};

class Depthwise : Layer {
 public:
  explicit Depthwise(Kernel& kernel)
      : Layer(kernel),
        slides_(sizes_.x.dilation == 1 && sizes_.x.taps <= 2 * kWord && sizes_.y.taps <= 2 * kWord &&
                sizes_.x.stride <= kWord),
        row_words_(slides_ ? mlpk::ceil_div(sizes_.x.taps, kWord) : sizes_.x.taps),
        pitch_(sizes_.x.span(sizes_.x.output) * sizes_.channels) {
    // Rows that are computed together share the words of the input rows under them.
    constexpr int64_t kMostRows = 4;
    const int64_t spare = kernel.settings().variant.registers - 8 - sizes_.y.taps * row_words_ * halves_;
    const auto cost = [&](int64_t rows) {
      return mlpk::ceil_div(sizes_.y.output, rows) * (sizes_.y.span(rows) + 4 * rows);
    };
    for (int64_t rows = 2; slides_ && rows <= kMostRows && sizes_.y.span(rows) * history() <= spare; ++rows) {
      if (cost(rows) < cost(rows_)) rows_ = rows;
    }
    const int64_t fitting = kernel.settings().target.l1_bytes / 2 / (pitch_ * sizes_.y.stride);
    band_height_ = round_up(std::clamp<int64_t>(fitting, 1, sizes_.y.output), rows_);
  }

  void write() {
    staged_ = kernel_.scratch("staged", DType::U8, sizes_.y.span(band_height_) * pitch_ + kSlack);
    // The newest pixel of a sliding word is its lowest byte.
    weights_ = packed_weights(sizes_.y.taps * row_words_, [&](int64_t k) {
      const int64_t x = k % sizes_.x.taps;
      return k / sizes_.x.taps * row_words_ * kWord + (slides_ ? sizes_.x.taps - 1 - x : x * kWord);
    });
    const int64_t width = kernel_.width();
    const int64_t bands = mlpk::ceil_div(sizes_.y.output, band_height_);
    kernel_.tasks(node_.types[0].shape[0] * bands, quantized_work(node_) * kWord, [&](const Dim& task) {
      const Dim image = code_.index("image", floor_div(task, bands));
      const Dim top = code_.index("band", task - image * bands, 0, bands - 1) * band_height_;
      stage_rows(staged_, image, top, band_height_, pitch_, 1);
      const Dim down = code_.index("down", ceil_div(ir::min(sizes_.y.output - top, band_height_), rows_));
      code_.loop("tile_y", down, [&](const Dim& i) {
        const auto channels = [&](const Dim& first, int64_t count) {
          const Expr input =
              code_.let("pixels", offset(staged_, i * rows_ * sizes_.y.stride * pitch_ + first));
          filter_rows(input, image, top + i * rows_, first, count);
        };
        code_.loop("vector", sizes_.filters / width, [&](const Dim& v) { channels(v * width, width); });
        if (sizes_.filters % width != 0) channels(sizes_.filters / width * width, sizes_.filters % width);
      });
    });
  }

 private:
  int64_t word_pixels() const { return kWord / halves_; }

  // How many words are kept of a row: the one that ends at the newest pixel, and those before it.
  int64_t history() const { return round_up(sizes_.x.taps, word_pixels()) - word_pixels() + 1; }

  Expr pixel(const Expr& input, const Dim& row, const Dim& x) const {
    return words("mlpk_qload_bytes",
                 {offset(input, row * pitch_ + x * sizes_.channels), Dim(kernel_.width())});
  }

  void filter_rows(const Expr& input, const Dim& image, const Dim& top, const Dim& channel,
                   int64_t count) const {
    const Dim panel = code_.index("panel", floor_div(channel, kQuantizedPanel));
    const Expr weights = code_.let(
        "taps", offset(weights_, panel * (sizes_.y.taps * row_words_ - 1) * kPanelBytes + channel * kWord));
    const Expr bias = biases(channel);
    const Requantizer::Factors factors = requantizer_.factors(channel);
    const Finish finish = [&](int64_t row, const Dim& x, const Expr& sum) {
      const bool certain = row <= (sizes_.y.output - 1) % rows_;
      code_.when(certain ? kir::boolean(true) : less(Expr(top + row), Dim(sizes_.y.output)), [&] {
        const Dim position =
            ((image * sizes_.y.output + top + row) * sizes_.x.output + x) * sizes_.filters + channel;
        requantizer_.store(position, requantizer_.scale(sum, factors), count);
      });
    };
    if (slides_) {
      slide(input, weights, bias, finish);
    } else {
      tap_by_tap(input, weights, bias, finish);
    }
  }

  using Finish = std::function<void(int64_t row, const Dim& x, const Expr& sum)>;

  void tap_by_tap(const Expr& input, const Expr& weights, const Expr& bias, const Finish& finish) const {
    code_.loop("x", sizes_.x.output, [&](const Dim& x) {
      const Expr sum = code_.variable("sum", bias);
      code_.loops(ir::Shape{sizes_.y.taps, sizes_.x.taps}, [&](const Index& tap) {
        accumulate(sum,
                   pixel(input, tap[0] * sizes_.y.dilation, x * sizes_.x.stride + tap[1] * sizes_.x.dilation),
                   weights_of_half(load_words(weights, (tap[0] * row_words_ + tap[1]) * kPanelBytes), 0));
      });
      finish(0, x, sum);
    });
  }

  void slide(const Expr& input, const Expr& weights, const Expr& bias, const Finish& finish) const {
    const int64_t parts = mlpk::ceil_div(sizes_.x.taps, word_pixels());
    std::vector<Expr> taps;  // by row and part
    for (int64_t i = 0; i < sizes_.y.taps * parts; ++i) {
      const int64_t part = i % parts;
      taps.push_back(weights_of_half(
          load_words(weights, Dim(i / parts * row_words_ + part / halves_) * kPanelBytes), part % halves_));
    }
    const auto input_row = [&](int64_t row, int64_t tap) {
      return row * sizes_.y.stride + tap * sizes_.y.dilation;
    };
    std::map<int64_t, std::vector<Expr>> recent;  // by input row, newest first
    for (int64_t i = 0; i < rows_ * sizes_.y.taps; ++i) {
      std::vector<Expr>& row = recent[input_row(i / sizes_.y.taps, i % sizes_.y.taps)];
      while (std::ssize(row) < history()) row.push_back(code_.variable("recent", splat_word(0)));
    }
    const auto shift_in = [&](const Dim& x) {
      for (const auto& [y, row] : recent) {
        for (size_t age = row.size() - 1; age > 0; --age) code_.assign(row[age], row[age - 1]);
        code_.assign(row[0], words("mlpk_qpush", {row[0], pixel(input, y, x), word(8 * halves_)}));
      }
    };
    const int64_t kept = std::max<int64_t>(sizes_.x.taps - sizes_.x.stride, 0);
    for (int64_t x = 0; x < kept; ++x) shift_in(x);
    code_.loop("x", sizes_.x.output, [&](const Dim& x) {
      for (int64_t tap = kept; tap < sizes_.x.taps; ++tap) shift_in(x * sizes_.x.stride + tap);
      for (int64_t row = 0; row < rows_; ++row) {
        const Expr sum = code_.variable("sum", bias);
        for (int64_t i = 0; i < std::ssize(taps); ++i)
          accumulate(sum, recent[input_row(row, i / parts)][i % parts * word_pixels()], taps[i]);
        finish(row, x, sum);
      }
    });
  }

  bool slides_;
  int64_t row_words_;
  int64_t pitch_;
  int64_t rows_ = 1;
  int64_t band_height_ = 1;
  Expr staged_;
  Expr weights_;
};

}  // namespace

void quantized_conv(Kernel& kernel) {
  if (shares_quantized_routines(kernel.settings().target)) {
    shared_quantized_conv(kernel);
  } else if (kernel.anchor().as<ir::QuantizedConv>()->filter->depthwise) {
    Depthwise(kernel).write();
  } else {
    Convolution(kernel).write();
  }
}

}  // namespace mlpk::kernels
