// Convolutions along one axis, of any number of taps, by Winograd's method (winograd.cpp).
//
// Seven points give 4 results of 4 taps, for 7 multiplications in place of 16. A longer filter is cut into
// parts of 4 taps. Part g of one quad of results reads the same 7 inputs as part 0 of the quad g further on,
// so each 7 inputs are transformed once:
//
//   inputs   0 1 2 3 4 5 6 7 8 9 10
//   row 0    - - - - - - -              results 0 to 3 = At (sum over g of part[g] * row[g])
//   row 1            - - - - - - -      results 4 to 7 = At (sum over g of part[g] * row[1 + g])
//
// With a dilation d, a quad takes every d-th position, d quads are interleaved, and the rows are g d apart.
//
// Transforming a panel of weights takes less time than a few quads do. So it is done for each block of quads,
// and the package holds the plain weights alone, which may be narrow. Those also serve a quad whose inputs
// are too uneven, and a signal of only a few quads.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/base/checked.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/panels.h"
#include "packager/kernels/tile.h"
#include "packager/kernels/winograd.h"

namespace mlpk::kernels {
namespace {

using Line = std::vector<Expr>;
using Coefficients = std::vector<double>;

constexpr int kQuad = 4;
constexpr int kPlanes = 7;
// The last plane is the point at infinity, which takes a part's last tap alone.
constexpr std::array<double, kPlanes - 1> kPoints = {0, 1, -1, 0.5, -0.5, 2};

constexpr int64_t kFewestQuads = 6;

// The polynomial that is 0 at every point but that of this plane, from the constant term up.
Coefficients input_transform(int plane) {
  Coefficients terms = {1};
  for (int other = 0; other < std::ssize(kPoints); ++other) {
    if (other == plane) continue;
    terms.insert(terms.begin(), 0);
    for (size_t i = 0; i + 1 < terms.size(); ++i) terms[i] -= kPoints[other] * terms[i + 1];
  }
  return terms;
}

Coefficients result_transform(int result) {
  Coefficients terms;
  for (const double p : kPoints) {
    double scale = 1;
    for (const double q : kPoints) scale *= p == q ? 1 : p - q;
    terms.push_back(std::pow(p, result) / scale);
  }
  terms.push_back(result == kQuad - 1 ? 1 : 0);
  return terms;
}

struct LineSizes {
  explicit LineSizes(const Kernel& kernel)
      : taps(kernel.anchor().inputs[1].dim(0).upper()),
        channels(kernel.anchor().inputs[1].dim(1).upper()),
        filters(kernel.anchor().inputs[1].dim(2).upper()),
        dilation(kernel.anchor().as<ir::Conv>()->window.dilations[0]),
        parts(ceil_div(taps, kQuad)),
        quads(ceil_div(kernel.anchor().types[0].shape[1], kQuad * dilation) * dilation) {}

  int64_t taps;
  int64_t channels;
  int64_t filters;
  int64_t dilation;
  int64_t parts;
  Dim quads;
};

// In the time of one multiply-add.
constexpr double kInputCost = 110;  // of one channel of a row
constexpr double kResultCost = 70;  // of one filter of a quad
constexpr double kWeightCost = 40;  // of one part
constexpr double kTypicalBlock = 96;
constexpr double kLeastLineGain = 0.9;

Cost relative_cost(Kernel& kernel) {
  const auto* conv = kernel.anchor_as<ir::Conv>();
  if (conv == nullptr || !kernel.settings().choices.winograd || kernel.is_small() || kernel.is_stage())
    return std::nullopt;
  const ir::Node& node = kernel.anchor();
  if (node.types[0].dtype != DType::F32 || conv->groups != 1 || conv->window.strides != ir::Ints{1} ||
      !ir::stored_weights(node.inputs[1]) || Pairing(kernel, node) ||
      kernel.call().memory.at(node.inputs[0]).strides.back() != 1)
    return std::nullopt;
  const LineSizes s(kernel);
  const int64_t length = node.types[0].shape[1].upper();
  if (s.taps < 3 || s.channels < 1 || s.filters < 1 || s.dilation > kTypicalBlock ||
      length < kQuad * s.dilation)
    return std::nullopt;

  const auto real = [](int64_t n) { return static_cast<double>(n); };
  const double block = std::min(real(s.quads.upper()), kTypicalBlock);
  const double filters = real(round_up(s.filters, kernel.settings().target.panel));
  const double quad = real((kPlanes - 1) * s.parts + s.taps / kQuad) + kWeightCost * real(s.parts) / block +
                      kInputCost * (1 + real(s.parts * s.dilation) / block) / filters +
                      kResultCost / real(s.channels);
  return quad * real(s.quads.upper()) / (kLeastLineGain * real(s.taps * length));
}

// A block's transformed inputs should stay in the second-level cache.
Schedule offer_winograd_line(Kernel& kernel) {
  const LineSizes s(kernel);
  const int64_t row_bytes = round_up(s.channels, kernel.settings().target.panel) * 4;
  const int64_t most =
      std::clamp<int64_t>(kernel.settings().variant.l2_bytes * 6 / 10 / (kPlanes * row_bytes), 96, 240);
  const int64_t block = std::min(most, s.quads.upper());
  const Tile tile = choose_tile(Simd(kernel, DType::F32), block, s.filters, max_rows_at_stride(row_bytes));
  return {.weights = kInPanels, .tile = tile, .block_rows = round_up(block, tile.rows)};
}

class WinogradLine {
 public:
  explicit WinogradLine(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        simd_(kernel, DType::F32),
        s_(kernel),
        tile_(kernel.schedule().tile),
        block_(kernel.schedule().block_rows),
        columns_(int64_t{tile_.vectors} * simd_.width()),
        panels_(kernel, *ir::stored_weights(kernel.anchor().inputs[1]),
                {1, s_.filters, s_.taps * s_.channels, s_.filters, s_.filters}, "panels"),
        input_row_(round_up(s_.channels, kernel.settings().target.panel)),
        rows_(block_ + s_.parts * s_.dilation),
        // One extra cache line in each plane spreads a row's elements over the cache's sets.
        input_plane_(rows_ * input_row_ + kCacheLine / 4),
        weight_plane_(s_.parts * s_.channels * columns_ + kCacheLine / 4),
        inputs_(kernel.scratch("inputs", DType::F32, input_plane_ * kPlanes)),
        weights_(kernel.scratch("weights", DType::F32, weight_plane_ * kPlanes)),
        products_(kernel.scratch("products", DType::F32, block_ * kPlanes * columns_)),
        energies_(kernel.scratch("energies", DType::F32, rows_ * kQuad)),
        is_even_(kernel.scratch("is_even", DType::Bool, block_)) {}

  void write() const {
    const Dim blocks = ceil_div(s_.quads, block_);
    const Expr transformed = code_.variable("transformed", Dim(-1));
    const Dim work = kernel_.anchor().types[0].size() * (2 * s_.taps * s_.channels);
    kernel_.tasks(
        ir::Shape{kernel_.anchor().result().dim(0), blocks, ceil_div(s_.filters, columns_)}, work,
        [&](const Index& task) {
          const Dim& image = task[0];
          const Dim first = code_.index("first", task[1] * block_, 0, s_.quads.upper() - 1);
          const Dim count = code_.index("count", ir::min(s_.quads - first, block_), 1, block_);
          const Expr is_long = less_equal(Expr(Dim(kFewestQuads)), Expr(s_.quads));
          code_.when(both(is_long, negation(equal(transformed, image * blocks + task[1]))), [&] {
            code_.assign(transformed, image * blocks + task[1]);
            code_.loop("row", count + s_.parts * s_.dilation,
                       [&](const Dim& row) { transform_inputs(row, image, start(first + row)); });
            code_.loop("quad", count, [&](const Dim& row) { code_.assign(is_even_[row], is_even(row)); });
          });
          for_column_block(simd_, s_.filters, tile_.vectors, task[2], [&](const Block& block) {
            std::vector<Panels::Columns> plain;
            for (int64_t v = 0; v < std::ssize(block); ++v)
              plain.push_back(panels_.open(0, task[2] * columns_ + v * simd_.width()));
            code_.when(is_long, [&] {
              transform_weights(plain);
              code_.loop("plane", kPlanes, [&](const Dim& plane) { multiply(plane, count, block.size()); });
            });
            code_.loop("quad", count, [&](const Dim& row) {
              const Dim position = start(first + row);
              code_.when(
                  both(is_long, is_even_[row]),
                  [&] {
                    finish(image, position, transform_products(row, block.size()), block,
                           Simd::Epilogue::Unrolled);
                  },
                  [&] {
                    finish(image, position, convolve_directly(image, position, plain), block,
                           Simd::Epilogue::Looped);
                  });
            });
          });
        });
  }

 private:
  // The position of a quad's first result.
  Dim start(const Dim& quad) const {
    const Dim number = code_.index("number", quad);
    return code_.index(
        "start", floor_div(number, s_.dilation) * (s_.dilation * kQuad) + floor_mod(number, s_.dilation));
  }

  Expr let(const Expr& value) const { return code_.let("v", value); }

  Expr combination(const Coefficients& terms, const Line& values) const {
    Expr sum;
    for (size_t i = std::min(terms.size(), values.size()); i-- > 0;) {
      if (terms[i] == 0) continue;
      const Expr scale = simd_.number(terms[i]);
      if (terms[i] == 1) {
        sum = sum ? sum + values[i] : values[i];
      } else {
        sum = sum ? simd_.fma(scale, values[i], sum) : scale * values[i];
      }
    }
    return let(sum ? sum : simd_.number(0));
  }

  void transform_inputs(const Dim& row, const Dim& image, const Dim& position) const {
    Line pointers;
    for (int j = 0; j < kPlanes; ++j) pointers.push_back(pixel_at(kernel_, {image, position}, {j}));
    Line energies(kQuad);
    for (Expr& energy : energies) energy = code_.variable("energy", simd_.number(0));
    simd_.over(s_.channels, 1, [&](const Block& block) {
      Line x;
      for (const Expr& pointer : pointers)
        x.push_back(let(simd_.load(pointer, block[0].first, block[0].count)));
      for (int j = 0; j < kQuad; ++j) code_.assign(energies[j], simd_.fma(x[j], x[j], energies[j]));
      for (int plane = 0; plane < kPlanes; ++plane) {
        simd_.store(inputs_, plane * input_plane_ + row * input_row_ + block[0].first,
                    combination(input_transform(plane), x));
      }
    });
    for (int j = 0; j < kQuad; ++j)
      code_.assign(energies_[row * kQuad + j],
                   simd_.first_lane(simd_.across_lanes(ir::Reduction::Sum, energies[j])));
  }

  // The cores are inputs 1 and 2, which the first two results' windows hold, and inputs 3 and 4.
  Expr is_even(const Dim& row) const {
    const auto sum = [&](int64_t first, int64_t count, double initial) {
      const Expr total = code_.variable("total", kir::number(DType::F32, initial));
      code_.loop("i", first, first + count, 1, [&](const Dim& i) {
        code_.assign(
            total,
            total + energies_[(row + floor_div(i, kQuad) * s_.dilation) * kQuad + floor_mod(i, kQuad)]);
      });
      return total;
    };
    const Expr least = code_.let("least", sum(0, kQuad * s_.parts + kQuad - 1, kLeastEnergy) *
                                              kir::number(DType::F32, 1 / kMostContrast));
    const Expr first_core = sum(1, 2, 0);
    return both(less(least, first_core), less(least, sum(3, 2, 0)));
  }

  // Each part's polynomial at each point.
  void transform_weights(const std::vector<Panels::Columns>& plain) const {
    const auto write_part = [&](const Dim& part, int64_t taps) {
      code_.loop("k", s_.channels, [&](const Dim& k) {
        for (int64_t v = 0; v < std::ssize(plain); ++v) {
          Line h;
          for (int64_t tap = 0; tap < taps; ++tap)
            h.push_back(let(panels_.widened(plain[v], (part * kQuad + tap) * s_.channels + k)));
          const Dim place = (part * s_.channels + k) * columns_ + v * simd_.width();
          for (int plane = 0; plane < std::ssize(kPoints); ++plane) {
            const double p = kPoints[plane];
            simd_.store(weights_, plane * weight_plane_ + place, combination({1, p, p * p, p * p * p}, h));
          }
          if (taps == kQuad) simd_.store(weights_, (kPlanes - 1) * weight_plane_ + place, h.back());
        }
      });
    };
    code_.loop("part", s_.taps / kQuad, [&](const Dim& part) { write_part(part, kQuad); });
    if (s_.taps % kQuad != 0) write_part(s_.taps / kQuad, s_.taps % kQuad);
  }

  void multiply(const Dim& plane, const Dim& count, size_t vectors) const {
    // A short last part has nothing at infinity.
    const Dim parts =
        s_.taps % kQuad == 0 ? s_.parts : code_.index("parts", s_.parts - floor_div(plane, kPlanes - 1));
    for_row_tiles(code_, count, tile_.rows, 0, ceil_div(block_, tile_.rows), [&](const RowTile& tile) {
      const Accumulators sums(simd_, tile.rows.size(), vectors, s_.parts * s_.channels);
      code_.loop("part", parts, [&](const Dim& part) {
        const Expr left = code_.let(
            "left", offset(inputs_, plane * input_plane_ + (tile.rows[0] + part * s_.dilation) * input_row_));
        const Expr right =
            code_.let("right", offset(weights_, plane * weight_plane_ + part * s_.channels * columns_));
        code_.loop("k", s_.channels, [&](const Dim& k) {
          sums.step([&](int row) { return left[(tile.rows[row] - tile.rows[0]) * input_row_ + k]; },
                    [&](int v) { return simd_.load(right, k * columns_ + v * simd_.width()); });
        });
      });
      simd_.store_tile(products_, sums.finish(), [&](int row, int v) {
        return (tile.rows[row] * kPlanes + plane) * columns_ + v * simd_.width();
      });
    });
  }

  std::vector<Line> transform_products(const Dim& row, size_t vectors) const {
    std::vector<Line> results(kQuad);
    for (int64_t v = 0; std::cmp_less(v, vectors); ++v) {
      Line products;
      for (int plane = 0; plane < kPlanes; ++plane)
        products.push_back(
            let(simd_.load(products_, (row * kPlanes + plane) * columns_ + v * simd_.width())));
      for (int i = 0; i < kQuad; ++i) results[i].push_back(combination(result_transform(i), products));
    }
    return results;
  }

  std::vector<Line> convolve_directly(const Dim& image, const Dim& position,
                                      const std::vector<Panels::Columns>& plain) const {
    const Accumulators sums(simd_, kQuad, plain.size(), s_.taps * s_.channels);
    code_.loop("tap", s_.taps, [&](const Dim& tap) {
      Line left;
      for (int i = 0; i < kQuad; ++i) left.push_back(pixel_at(kernel_, {image, position}, {tap + i}));
      code_.loop("k", s_.channels, [&](const Dim& k) {
        sums.step([&](int row) { return left[row][k]; },
                  [&](int v) { return panels_.widened(plain[v], tap * s_.channels + k); });
      });
    });
    return sums.finish();
  }

  void finish(const Dim& image, const Dim& position, const std::vector<Line>& results, const Block& block,
              Simd::Epilogue epilogue) const {
    const Dim& length = kernel_.anchor().types[0].shape[1];
    const Dim count =
        floor_mod(length, kQuad * s_.dilation) == 0
            ? Dim(kQuad)
            : code_.index("results", ir::min(ceil_div(ir::max(length - position, 0), s_.dilation), kQuad));
    const auto index = [&](const Dim& i, const Dim& filter) {
      return Index{image, position + i * s_.dilation, filter};
    };
    code_.when(less(Expr(position), length), [&] { simd_.finish(results, count, block, index, epilogue); });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  Simd simd_;
  LineSizes s_;
  Tile tile_;
  int64_t block_;    // quads that are transformed together
  int64_t columns_;  // filters that are multiplied together
  Panels panels_;
  int64_t input_row_;
  int64_t rows_;  // of a block, with those that its last quads reach
  int64_t input_plane_;
  int64_t weight_plane_;
  Expr inputs_;    // [plane][row][channel]
  Expr weights_;   // [plane][part][channel][column]
  Expr products_;  // [quad][plane][column]
  Expr energies_;  // [row][input]: the sums of squares of a row's first four
  Expr is_even_;   // [quad]: whether the transform is accurate for each of its results
};

}  // namespace

const Generator kWinogradLine = {.algorithm = "winograd_line",
                                 .family = "winograd",
                                 .cost = relative_cost,
                                 .write = [](Kernel& kernel) { WinogradLine(kernel).write(); },
                                 .offer = offer_winograd_line,
                                 .takes_tile = true};

}  // namespace mlpk::kernels
