// Depthwise convolutions and pools: windows that keep channels apart, so vectors run along the channels.
//
// A tile is a few neighbouring pixels of one line. Their windows overlap, so each input vector is loaded once
// and given to every pixel that has it. Tiles at a line's ends are written out with the missing taps left
// out.
#include <algorithm>
#include <map>

#include "formats/base/checked.h"
#include "packager/ir/operands.h"
#include "packager/ir/window.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {
namespace {

constexpr int64_t kMaxPixels = 8;
constexpr int64_t kMaxUnrolledTaps = 11;
constexpr int64_t kMaxEdgeTiles = 3;

Simd simd_of(Kernel& kernel) { return {kernel, kernel.anchor().types[0].dtype}; }

class Channelwise {
 public:
  explicit Channelwise(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        window_(kernel.anchor()),
        pool_(kernel.anchor().as<ir::Pool>()),
        simd_(simd_of(kernel)),
        last_(window_.axes() - 1),
        taps_(window_.taps[last_].constant_term()),
        width_(window_.result[last_ + 1]),
        pixels_(kernel.schedule().tile.rows) {}

  void write() const {
    const Dim work = kernel_.anchor().types[0].size() * ir::product(window_.taps) * 2;
    if (kernel_.call().line_axis > last_) {
      kernel_.tasks(std::span(window_.result).first(last_ + 2), work, [&](const Index& pixel) {
        tile({pixel.begin(), pixel.end() - 1}, pixel.back(), 1, true);
      });
      return;
    }
    kernel_.tasks(std::span(window_.result).first(last_ + 1), work, [&](const Index& line) {
      if (!by_known_tiles(line)) by_tested_tiles(line);
    });
  }

 private:
  Expr is_inside(const Dim& first, int64_t pixels) const {
    const Dim start = window_.position(last_, first, 0);
    return both(less_equal(Expr(first + pixels), width_),
                both(less_equal(Expr(Dim(0)), start),
                     less_equal(Expr(start + window_.span(last_, pixels)), window_.input.dim(last_ + 1))));
  }

  bool by_known_tiles(const Index& line) const {
    if (!width_.is_constant() || !window_.input.dim(last_ + 1).is_constant() ||
        !window_.op.before[last_].is_constant())
      return false;
    const int64_t width = width_.constant_term();
    const int64_t tiles = ceil_div(width, pixels_);
    int64_t begin = 0;
    int64_t end = tiles;
    const auto are_few_edges = [&] { return tiles - (end - begin) <= kMaxEdgeTiles; };
    const auto is_edge = [&](int64_t t) { return !is_literal(is_inside(t * pixels_, pixels_), true); };
    while (begin < end && are_few_edges() && is_edge(begin)) ++begin;
    while (begin < end && are_few_edges() && is_edge(end - 1)) --end;
    if (!are_few_edges()) return false;
    const auto edge = [&](int64_t t) {
      tile(line, t * pixels_, std::min(pixels_, width - t * pixels_), true);
    };
    for (int64_t t = 0; t < begin; ++t) edge(t);
    code_.loop("pixel", begin * pixels_, end * pixels_, pixels_,
               [&](const Dim& first) { tile(line, first, pixels_, false); });
    for (int64_t t = end; t < tiles; ++t) edge(t);
    return true;
  }

  void by_tested_tiles(const Index& line) const {
    code_.loop("pixel", 0, width_, pixels_, [&](const Dim& first) {
      code_.when(
          is_inside(first, pixels_), [&] { tile(line, first, pixels_, false); },
          [&] {
            code_.loop("pixel", first, ir::min(first + pixels_, width_), 1,
                       [&](const Dim& pixel) { tile(line, pixel, 1, true); });
          });
    });
  }

  void tile(const Index& line, const Dim& first, int64_t pixels, bool checked) const {
    simd_.over(window_.result.back(), 1, [&](const Block& block) {
      const Lanes& lanes = block[0];
      const Totals totals(simd_, pool_ != nullptr ? pool_->combine : ir::Reduction::Sum, pixels,
                          ir::product(window_.taps));
      code_.loops(std::span(window_.taps).first(last_), [&](const Index& tap) {
        Index index = line;
        Expr inside = kir::boolean(true);
        for (int axis = 0; axis < last_; ++axis) {
          index[axis + 1] = window_.position(axis, line[axis + 1], tap[axis]);
          if (window_.is_padded(axis))
            inside = both(inside, kir::within(index[axis + 1], window_.input.dim(axis + 1)));
        }
        code_.when(inside, [&] {
          const int64_t unrolled = taps_ <= kMaxUnrolledTaps ? taps_ : 1;
          code_.loop("tap", taps_ / unrolled, [&](const Dim& from) {
            add_taps(totals, pixels, index, tap, first, from, unrolled, lanes, checked);
            totals.step(unrolled);
          });
        });
      });
      const auto result_index = [&](const Dim& pixel, const Dim& channel) {
        return extended(line, {first + pixel, channel});
      };
      TileValues results;
      for (const Expr& total : totals.finish()) results.push_back({total});
      simd_.finish(results, pixels, block, result_index);
    });
  }

  // Adds `count` taps of one input line, from tap `from` on, to the pixels from `first` on.
  void add_taps(const Totals& totals, int64_t pixels, Index index, Index tap, const Dim& first,
                const Dim& from, int64_t count, const Lanes& lanes, bool checked) const {
    std::vector<Expr> weights(count);
    std::map<int64_t, std::vector<std::pair<size_t, int64_t>>>
        readers;  // (pixel, tap), by distance from the first input
    tap.insert(tap.end(), {0, 0, lanes.first});
    for (int64_t t = 0; t < count; ++t) {
      tap[last_] = from + t;
      if (pool_ == nullptr) weights[t] = simd_.read(kernel_.anchor().inputs[1], tap, lanes);
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        readers[pixel * window_.op.strides[last_] + t * window_.op.dilations[last_]].emplace_back(pixel, t);
      }
    }
    index.insert(index.end(), {0, lanes.first});
    for (const auto& reader : readers) {
      const Dim& position = index[last_ + 1] = window_.position(last_, first, from) + reader.first;
      code_.when(checked ? kir::within(position, window_.input.dim(last_ + 1)) : kir::boolean(true), [&] {
        const Expr x = simd_.read(window_.input, index, lanes);
        for (const auto& [pixel, t] : reader.second) {
          const Expr& total = totals[pixel];
          code_.assign(
              total, pool_ != nullptr ? combine(pool_->combine, total, x) : simd_.fma(x, weights[t], total));
        }
      });
    }
  }

  Kernel& kernel_;
  kir::Builder& code_;
  ir::SlidingWindow window_;
  const ir::Pool* pool_;
  Simd simd_;
  int last_;
  int64_t taps_;
  Dim width_;
  int64_t pixels_;
};

Cost depthwise_cost(Kernel& kernel) {
  return kernel.call().anchor != nullptr && is_depthwise(kernel.anchor()) ? Cost(1) : std::nullopt;
}

Schedule offer_channelwise(Kernel& kernel) {
  const ir::Type& type = kernel.anchor().types[0];
  if (!simd_of(kernel).has_vectors() || kernel.settings().choices.optimize_size) return {.tile = {1, 1}};
  const int64_t width = std::max<int64_t>(type.shape.end()[-2].upper(), 1);
  return {.tile = {static_cast<int>(ceil_div(width, ceil_div(width, kMaxPixels))), 1}};
}

void write(Kernel& kernel) { Channelwise(kernel).write(); }

}  // namespace

const Generator kDepthwise = {"depthwise", "depthwise", depthwise_cost, write, offer_channelwise};
const Generator kPool = {"pool", "pool", only_for<ir::Pool>, write, offer_channelwise};

}  // namespace mlpk::kernels
