// Quantised depthwise layers on vectors. There is no depth to fill a word with, so a word holds one channel
// of four neighbouring pixels. Moving along a row shifts one pixel in, and a 3x3 window takes 3 products.
#include <algorithm>
#include <map>

#include "packager/kernels/quantized_layer.h"

namespace mlpk::kernels {
namespace {

bool slides(const ir::FilterGeometry& sizes) {
  return sizes.x.dilation == 1 && sizes.x.taps <= 2 * kWord && sizes.y.taps <= 2 * kWord &&
         sizes.x.stride <= kWord;
}

// How many words are kept of a row: the one that ends at the newest pixel, and those before it.
int64_t history(const ir::FilterGeometry& sizes, int64_t word_pixels) {
  return round_up(sizes.x.taps, word_pixels) - word_pixels + 1;
}

// Rows that are computed together share the words of the input rows under them.
Schedule offer_quantized_depthwise(Kernel& kernel) {
  constexpr int64_t kMostRows = 4;
  const target::Variant& variant = kernel.settings().variant;
  const ir::FilterGeometry sizes = filter_geometry(kernel.anchor());
  const int64_t halves = staged_bytes(byte_products(variant));
  const int64_t lines = sizes.y.output.upper();
  const int64_t pixels = std::min(sizes.x.output.upper(), kLongestBand);
  const int64_t spare = variant.registers - 8 - sizes.y.taps * mlpk::ceil_div(sizes.x.taps, kWord) * halves;
  const auto cost = [&](int64_t rows) {
    return mlpk::ceil_div(lines, rows) * (sizes.y.span(rows) + 4 * rows);
  };
  Schedule s{.weights = kInWords, .tile = {1, 1}, .block_rows = pixels};
  for (int64_t rows = 2; slides(sizes) && rows <= kMostRows; ++rows) {
    const bool fits = sizes.y.span(rows) * history(sizes, kWord / halves) <= spare;
    if (fits && cost(rows) < cost(s.tile_lines)) s.tile_lines = rows;
  }
  const int64_t line_bytes = sizes.x.span(pixels) * sizes.channels * sizes.y.stride;
  s.block_lines = round_up(std::clamp<int64_t>(variant.l1_bytes / 2 / line_bytes, 1, lines), s.tile_lines);
  return s;
}

// Pixels of a window that does not slide, whose sums hide each other's latency.
constexpr int64_t kTogether = 8;

class Depthwise : QuantizedLayer {
 public:
  explicit Depthwise(Kernel& kernel)
      : QuantizedLayer(kernel),
        slides_(slides(sizes_)),
        row_words_(slides_ ? mlpk::ceil_div(sizes_.x.taps, kWord) : sizes_.x.taps),
        pitch_(sizes_.x.span(band_width_) * sizes_.channels) {}

  void write() {
    staged_ = kernel_.scratch("staged", DType::U8,
                              sizes_.y.span(band_height_) * pitch_ + kSlack +
                                  (slides_ ? 0 : kTogether * sizes_.x.stride * sizes_.channels));
    // The newest pixel of a sliding word is its lowest byte.
    weights_ = packed_weights(sizes_.y.taps * row_words_, [&](int64_t k) {
      const int64_t x = k % sizes_.x.taps;
      return k / sizes_.x.taps * row_words_ * kWord + (slides_ ? sizes_.x.taps - 1 - x : x * kWord);
    });
    const ir::Shape bands = {node_.types[0].shape[0], ceil_div(sizes_.y.output, band_height_),
                             ceil_div(sizes_.x.output, band_width_)};
    kernel_.tasks(ir::product(bands), quantized_work(node_) * kWord, [&](const Dim& task) {
      const Index band = kernel_.coordinates(task, bands);
      const Dim top = band[1] * band_height_;
      const Dim left = band[2] * band_width_;
      stage_rows(band, 1);
      const Dim down =
          code_.index("down", ceil_div(ir::min(sizes_.y.output - top, band_height_), tile_height_));
      code_.loop("tile_y", down, [&](const Dim& i) {
        Simd(kernel_, DType::I32).over(sizes_.filters, 1, [&](const Block& block) {
          const Expr input = code_.let(
              "pixels", offset(staged_, i * tile_height_ * sizes_.y.stride * pitch_ + block[0].first));
          filter_rows(input, {band[0], top + i * tile_height_, left}, block[0]);
        });
      });
    });
  }

 private:
  // A pixel's sum, and the sum of its window, which only weights with zero points need.
  struct Sum {
    Expr products;
    Expr inputs;
  };
  using Finish = std::function<void(int64_t row, const Dim& x, const Sum& sum)>;

  int64_t word_pixels() const { return kWord / halves_; }

  Expr pixel(const Expr& input, const Dim& row, const Dim& x) const {
    return Simd(kernel_, DType::I32).load(input, row * pitch_ + x * sizes_.channels);
  }

  Expr weights_of_half(const Expr& whole, int64_t half) const {
    return code_.let("weight", halves_ == 1 ? whole : words("mlpk_qpairs", {whole, word(half)}));
  }

  Sum start(const Expr& bias) const {
    return {code_.variable("sum", bias), code_.variable("inputs", splat_word(0))};
  }

  // The word has this many of the window's pixels.
  void accumulate(const Sum& sum, const Expr& x, const Expr& weights, int64_t pixels) const {
    int32_t ones = 0;
    for (int64_t i = 0; i < pixels; ++i) ones |= 1 << (8 * halves_ * i);
    code_.assign(sum.products, byte_dot(products_, sum.products, x, weights));
    code_.assign(sum.inputs, byte_dot(products_, sum.inputs, x, splat_word(ones)));
  }

  void filter_rows(const Expr& input, const Index& corner, const Lanes& lanes) const {
    const Dim& channel = lanes.first;
    const Dim panel = code_.index("panel", floor_div(channel, kQuantizedPanel));
    const Expr weights = code_.let(
        "taps", offset(weights_, panel * (sizes_.y.taps * row_words_ - 1) * kPanelBytes + channel * kWord));
    const Expr bias = biases(channel);
    const Requantizer::Factors factors = requantizer_.factors(channel);
    const Finish finish = [&](int64_t row, const Dim& x, const Sum& sum) {
      code_.when(is_inside(corner[1], row, tile_height_, sizes_.y.output), [&] {
        const Expr total =
            filter_.weight_zeros.empty() ? sum.products : centred(sum.products, channel, sum.inputs);
        kernel_.finish({corner[0], corner[1] + row, corner[2] + x, channel}, lanes,
                       requantizer_.stored(total, factors));
      });
    };
    const Dim pixels = code_.index("count", ir::min(sizes_.x.output - corner[2], band_width_));
    if (slides_) {
      slide(input, pixels, weights, bias, finish);
    } else {
      tap_by_tap(input, pixels, weights, bias, finish);
    }
  }

  void tap_by_tap(const Expr& input, const Dim& pixels, const Expr& weights, const Expr& bias,
                  const Finish& finish) const {
    const int64_t together =
        std::min({kTogether, band_width_, int64_t{kernel_.settings().variant.registers} / 4});
    code_.loop("x", 0, pixels, together, [&](const Dim& x) {
      std::vector<Sum> sums;
      while (std::ssize(sums) < together) sums.push_back(start(bias));
      code_.loops(ir::Shape{sizes_.y.taps, sizes_.x.taps}, [&](const Index& tap) {
        const Expr weight =
            weights_of_half(load_words(weights, (tap[0] * row_words_ + tap[1]) * kPanelBytes), 0);
        for (int64_t i = 0; i < together; ++i) {
          const Expr value = code_.let("x", pixel(input, tap[0] * sizes_.y.dilation,
                                                  (x + i) * sizes_.x.stride + tap[1] * sizes_.x.dilation));
          accumulate(sums[i], value, weight, 1);
        }
      });
      for (int64_t i = 0; i < together; ++i)
        code_.when(less(Expr(x + i), pixels), [&] { finish(0, x + i, sums[i]); });
    });
  }

  void slide(const Expr& input, const Dim& pixels, const Expr& weights, const Expr& bias,
             const Finish& finish) const {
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
    for (int64_t i = 0; i < tile_height_ * sizes_.y.taps; ++i) {
      std::vector<Expr>& row = recent[input_row(i / sizes_.y.taps, i % sizes_.y.taps)];
      while (std::ssize(row) < history(sizes_, word_pixels()))
        row.push_back(code_.variable("recent", splat_word(0)));
    }
    const auto shift_in = [&](const Dim& x) {
      for (const auto& [y, row] : recent) {
        for (size_t age = row.size() - 1; age > 0; --age) code_.assign(row[age], row[age - 1]);
        code_.assign(row[0], words("mlpk_qpush", {row[0], pixel(input, y, x), word(8 * halves_)}));
      }
    };
    const int64_t kept = std::max<int64_t>(sizes_.x.taps - sizes_.x.stride, 0);
    for (int64_t x = 0; x < kept; ++x) shift_in(x);
    code_.loop("x", pixels, [&](const Dim& x) {
      for (int64_t tap = kept; tap < sizes_.x.taps; ++tap) shift_in(x * sizes_.x.stride + tap);
      for (int64_t row = 0; row < tile_height_; ++row) {
        const Sum sum = start(bias);
        for (int64_t i = 0; i < std::ssize(taps); ++i) {
          const int64_t age = i % parts * word_pixels();
          accumulate(sum, recent[input_row(row, i / parts)][age], taps[i],
                     std::min(word_pixels(), sizes_.x.taps - age));
        }
        finish(row, x, sum);
      }
    });
  }

  bool slides_;
  int64_t row_words_;
  int64_t pitch_;
};

}  // namespace

const Generator kQuantizedDepthwise = {.algorithm = "qdepthwise",
                                       .family = "qconv",
                                       .cost = quantized_cost<true>,
                                       .write = [](Kernel& kernel) { Depthwise(kernel).write(); },
                                       .offer = offer_quantized_depthwise};

}  // namespace mlpk::kernels
