// Quantised depthwise layers on vectors. There is no depth to fill a word with, so a word holds one channel
// of four neighbouring pixels. Moving along a row shifts one pixel in, and a 3x3 window takes 3 products.
#include <algorithm>
#include <map>

#include "packager/kernels/generators.h"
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
Schedule offer(Kernel& kernel) {
  constexpr int64_t kMostRows = 4;
  const target::Variant& variant = kernel.settings().variant;
  const ir::FilterGeometry sizes = filter_geometry(kernel.anchor());
  const int64_t halves = products_per_word(variant);
  const int64_t spare = variant.registers - 8 - sizes.y.taps * mlpk::ceil_div(sizes.x.taps, kWord) * halves;
  const auto cost = [&](int64_t rows) {
    return mlpk::ceil_div(sizes.y.output, rows) * (sizes.y.span(rows) + 4 * rows);
  };
  Schedule s{.weights = kInWords, .tile = {1, 1}, .block_rows = sizes.x.output};
  for (int64_t rows = 2; slides(sizes) && rows <= kMostRows; ++rows) {
    const bool fits = sizes.y.span(rows) * history(sizes, kWord / halves) <= spare;
    if (fits && cost(rows) < cost(s.tile_lines)) s.tile_lines = rows;
  }
  const int64_t line_bytes = sizes.x.span(sizes.x.output) * sizes.channels * sizes.y.stride;
  s.block_lines =
      round_up(std::clamp<int64_t>(variant.l1_bytes / 2 / line_bytes, 1, sizes.y.output), s.tile_lines);
  return s;
}

class Depthwise : QuantizedLayer {
 public:
  explicit Depthwise(Kernel& kernel)
      : QuantizedLayer(kernel),
        slides_(slides(sizes_)),
        row_words_(slides_ ? mlpk::ceil_div(sizes_.x.taps, kWord) : sizes_.x.taps),
        pitch_(sizes_.x.span(sizes_.x.output) * sizes_.channels),
        rows_(kernel.schedule().tile_lines),
        band_height_(kernel.schedule().block_lines) {}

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
  int64_t rows_;
  int64_t band_height_;
  Expr staged_;
  Expr weights_;
};

}  // namespace

const Generator kQuantizedDepthwise = {.algorithm = "qdepthwise",
                                       .family = "qconv",
                                       .cost =
                                           [](Kernel& kernel) {
                                             const ir::QuantizedFilter* filter = filter_for_vectors(kernel);
                                             return filter != nullptr && filter->depthwise ? Cost(1)
                                                                                           : std::nullopt;
                                           },
                                       .write = [](Kernel& kernel) { Depthwise(kernel).write(); },
                                       .offer = offer};

}  // namespace mlpk::kernels
