// 3x3 convolutions with fewer multiplications, by Winograd's minimal filtering.
//
// A convolution is a product of polynomials, and a product of polynomials can be had by evaluating both at
// enough points, multiplying the values, and interpolating. For m results of a 3-tap filter that takes
// n = m + 2 points, so n multiplications in place of 3m. In two dimensions, with m = 4, a square of 6x6
// inputs gives 4x4 results for 36 multiplications in place of 144:
//
//   results = At [ (G filter G') * (Bt inputs B) ] A
//
// The sum over channels happens inside the brackets, so the middle is 36 independent matrix products of
// [squares, channels] by [channels, filters], and the transforms are paid once a channel and once a filter.
// The price is weights that are n*n/9 times as large, and a few more bits of rounding error. On a small map
// each weight is used too little to hide the time that it takes to fetch, so m = 2, or the plain kernel,
// wins.
//
// With a dilation d, pixels that are d apart form an ordinary convolution among themselves. A square then
// takes every d-th pixel, and d x d squares are interleaved.
//
// The rounding error of every result scales with the whole square, where a convolution's should scale with
// the result's own 3x3 window. So an outlier would spread, and exact zeros would become noise. The input
// transform therefore adds up squares, of all inputs and of each 2x2 core:
//
//   . . . . . .
//   . a a b b .     All four windows of the top left results hold the core a, and so on.
//   . a a b b .     For m = 2 there is one core.
//   . c c d d .
//   . c c d d .     A square whose total dwarfs one of its cores, or is not finite, is convolved directly
//   . . . . . .     from a plain copy of the weights.
//
// An outlier inside a core is in all four windows, but one of them may weigh it by 0 and the next by much.
// The other cores give it away, if they have results. So that it shows without them, the core a is added up
// as two diagonals, and neither may dwarf all the rest.
#include "packager/kernels/winograd.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "formats/base/checked.h"
#include "packager/ir/window.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/panels.h"
#include "packager/kernels/tile.h"

namespace mlpk::kernels {
namespace {

using Line = std::vector<Expr>;

// For m = 4 the points are 0, +-a, +-b and infinity. These are exact in binary and, being near reciprocals,
// lose fewer bits than 1 and 2 do. For m = 2 they are 0, +-1 and infinity.
constexpr double kA = 0.625;
constexpr double kB = 1.5;

// Filters are taken this many panels at a time, so that their products stay in the cache.
constexpr int64_t kGroupPanels = 4;

std::vector<std::array<double, 3>> filter_transform(int m) {
  if (m == 2) return {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  const std::array points = {0.0, kA, -kA, kB, -kB};
  std::vector<std::array<double, 3>> rows;
  for (const double p : points) {
    double scale = 1;
    for (const double q : points) scale *= p == q ? 1 : p - q;
    rows.push_back({1 / scale, p / scale, p * p / scale});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

struct Sizes {
  explicit Sizes(const Kernel& kernel, int results)
      : m(results),
        n(m + 2),
        channels(kernel.anchor().inputs[1].dim(2).upper()),
        filters(kernel.anchor().inputs[1].dim(3).upper()),
        dilations(kernel.anchor().as<ir::Conv>()->window.dilations) {
    const target::Target& target = kernel.settings().target;
    const ir::Shape& shape = kernel.anchor().types[0].shape;
    squares = {shape[0]};
    for (int axis = 0; axis < 2; ++axis)
      squares.push_back(ceil_div(shape[axis + 1], m * dilations[axis]) * dilations[axis]);
    const int64_t panels = ceil_div(filters, target.panel);
    groups = ceil_div(panels, kGroupPanels);
    group_filters = ceil_div(panels, groups) * target.panel;
    typical_squares =
        std::max<int64_t>(std::max<int64_t>(shape[0].lower(), 1) * (squares[1] * squares[2]).upper(), 1);
  }

  int64_t weight_bytes() const { return int64_t{n} * n * channels * groups * group_filters * 4; }

  int m;
  int n;
  int64_t channels;
  int64_t filters;
  ir::Ints dilations;
  ir::Shape squares;  // images, rows, columns
  int64_t typical_squares = 0;
  int64_t groups = 0;
  int64_t group_filters = 0;
};

// In the time of one multiply-add. The choice fixes the weights' layout, so it cannot depend on the variant.
constexpr double kFetchCost = 6;      // a byte of weights from beyond the second-level cache
constexpr double kTransformCost = 9;  // an element into or out of the transformed domain

// A smaller saving is not worth the larger weights.
constexpr double kLeastGain = 0.9;

// Fetching is mostly hidden behind multiplying, or the other way round.
double product_cost(int64_t weight_bytes, int64_t rows) {
  const double multiplying = 1.1 * static_cast<double>(rows) * static_cast<double>(weight_bytes) / 4;
  const double fetching = kFetchCost * static_cast<double>(weight_bytes);
  return std::max(multiplying, fetching) + 0.2 * std::min(multiplying, fetching);
}

double cost(const Sizes& s) {
  return product_cost(s.weight_bytes(), s.typical_squares) +
         kTransformCost * static_cast<double>(s.typical_squares * s.n * s.n) *
             static_cast<double>(s.channels + s.filters);
}

Cost relative_cost(const Kernel& kernel, int m) {
  const auto* conv = kernel.anchor_as<ir::Conv>();
  if (conv == nullptr || !kernel.settings().choices.winograd || kernel.is_stage()) return std::nullopt;
  const ir::Node& node = kernel.anchor();
  const ir::Value weights = node.inputs[1];
  const ir::Ints ones = {1, 1};
  if (node.types[0].dtype != DType::F32 || !weights.is<ir::Constant>() || conv->groups != 1 ||
      conv->window.strides != ones || weights.dim(0) != 3 || weights.dim(1) != 3 ||
      weights.dim(2).upper() < kernel.settings().target.panel || weights.dim(3) == 0 ||
      kernel.call().memory.at(node.inputs[0]).strides.back() != 1) {
    return std::nullopt;
  }
  const ir::Shape& shape = node.types[0].shape;
  // Each square would hold one result.
  if (conv->window.dilations[0] > shape[1].upper() || conv->window.dilations[1] > shape[2].upper())
    return std::nullopt;
  const Sizes s(kernel, m);
  const int64_t pixels = std::max<int64_t>(shape[0].lower(), 1) * (shape[1] * shape[2]).upper();
  const double plain =
      product_cost(s.channels * round_up(s.filters, kernel.settings().target.panel) * 9 * 4, pixels);
  return cost(s) / (kLeastGain * plain);
}

// A block's transformed inputs and products should stay in the second-level cache, beside the weights if
// those fit too. If they do not, they are fetched for each block, so blocks must not be small.
Schedule offer_winograd(Kernel& kernel, int m) {
  const Sizes s(kernel, m);
  const int64_t cache = kernel.settings().variant.l2_bytes;
  const bool weights_stay = s.weight_bytes() <= cache * 6 / 10;
  const int64_t room =
      weights_stay ? std::min(cache * 85 / 100 - s.weight_bytes(), cache / 3) : cache * 8 / 10;
  const int64_t most = std::max<int64_t>(room / (int64_t{s.n} * s.n * (s.channels + s.group_filters) * 4),
                                         weights_stay ? 12 : 24);
  const int64_t block = ceil_div(s.typical_squares, ceil_div(s.typical_squares, most));
  const int most_rows = max_rows_at_stride(round_up(s.channels, kernel.settings().target.panel) * 4);
  return {.weights = "transformed and in panels",
          .tile = choose_tile(Simd(kernel, DType::F32), block, s.group_filters, most_rows),
          .block_rows = block};
}

// [group][position][panel][channel][column]
Tensor transform_weights(const Tensor& weights, const Sizes& s, int panel) {
  const auto g = filter_transform(s.m);
  Tensor packed = Tensor::zeros(DType::F32, {s.groups, s.n, s.n, s.group_filters / panel, s.channels, panel});
  const float* from = weights.data<float>();
  const int64_t tap_stride = s.channels * s.filters;
  for (int64_t filter = 0; filter < s.filters; filter += panel) {
    const int64_t count = std::min<int64_t>(panel, s.filters - filter);
    for (int position = 0; position < s.n * s.n; ++position) {
      std::array<double, 9> scales{};
      for (int tap = 0; tap < 9; ++tap) scales[tap] = g[position / s.n][tap / 3] * g[position % s.n][tap % 3];
      float* to =
          packed.mutable_data<float>() +
          ((filter / s.group_filters * s.n * s.n + position) * s.group_filters + filter % s.group_filters) *
              s.channels;
      for (int64_t channel = 0; channel < s.channels; ++channel) {
        for (int64_t j = 0; j < count; ++j) {
          double sum = 0;
          for (int tap = 0; tap < 9; ++tap)
            sum += scales[tap] * from[tap * tap_stride + channel * s.filters + filter + j];
          to[channel * panel + j] = static_cast<float>(sum);
        }
      }
    }
  }
  return packed;
}

class Winograd {
 public:
  Winograd(Kernel& kernel, int m)
      : kernel_(kernel),
        code_(kernel.code()),
        simd_(kernel, DType::F32),
        window_(kernel.anchor()),
        s_(kernel, m),
        block_(kernel.schedule().block_rows),
        panel_(kernel.settings().target.panel),
        // One extra cache line in each plane spreads a square's elements over the cache's sets.
        input_row_(round_up(s_.channels, panel_)),
        input_plane_(block_ * input_row_ + panel_),
        product_plane_(block_ * s_.group_filters + panel_),
        inputs_(kernel.scratch("inputs", DType::F32, input_plane_ * s_.n * s_.n)),
        products_(kernel.scratch("products", DType::F32, product_plane_ * s_.n * s_.n)),
        is_even_(kernel.scratch("is_even", DType::Bool, block_)) {}

  void write() const {
    const Dim squares = ir::product(s_.squares);
    const Expr transformed = code_.variable("transformed", Dim(-1));
    const Dim work = kernel_.anchor().types[0].size() * (18 * s_.channels);
    kernel_.tasks(ir::Shape{ceil_div(squares, block_), s_.groups}, work, [&](const Index& task) {
      const Dim first = task[0] * block_;
      code_.when(negation(equal(transformed, task[0])), [&] {
        code_.assign(transformed, task[0]);
        // Rows past the last square repeat it, so that the products see no stale numbers.
        code_.loop("square", block_,
                   [&](const Dim& row) { transform_inputs(row, locate(ir::min(first + row, squares - 1))); });
      });
      code_.loop("position", int64_t{s_.n} * s_.n, [&](const Dim& position) { multiply(task[1], position); });
      code_.loop("square", code_.index("count", ir::min(squares - first, block_)), [&](const Dim& row) {
        const Index corner = locate(first + row);
        code_.when(
            is_even_[row], [&] { transform_products(row, corner, task[1]); },
            [&] { convolve_directly(corner, task[1]); });
      });
    });
  }

 private:
  // The image, and the first row and column of a square's results.
  Index locate(const Dim& square) const {
    Index index = kernel_.coordinates(code_.index("square", square, 0, ir::product(s_.squares).upper() - 1),
                                      s_.squares);
    for (size_t axis = 1; axis < index.size(); ++axis) {
      const int64_t d = s_.dilations[axis - 1];
      index[axis] = floor_div(index[axis], d) * (d * s_.m) + floor_mod(index[axis], d);
    }
    return index;
  }

  Expr let(const Expr& value) const { return code_.let("v", value); }
  Expr scaled(double scale, const Expr& x, const Expr& rest) const {
    return let(simd_.fma(simd_.number(scale), x, rest));
  }

  Line input_line(const Line& d) const {
    if (s_.m == 2) return {let(d[0] - d[2]), let(d[1] + d[2]), let(d[2] - d[1]), let(d[3] - d[1])};
    const auto outer = [&](int i) {
      return scaled(kA * kA * kB * kB, d[i], scaled(-kA * kA - kB * kB, d[i + 2], d[i + 4]));
    };
    Line line = {outer(0)};
    for (const auto& [point, other] : {std::pair(kA, kB), std::pair(kB, kA)}) {
      const Expr even = scaled(-other * other, d[2], d[4]);
      const Expr odd = scaled(-other * other, d[1], d[3]);
      line.insert(line.end(), {scaled(point, odd, even), scaled(-point, odd, even)});
    }
    line.push_back(outer(1));
    return line;
  }

  Line result_line(const Line& p) const {
    const Expr sum_a = let(p[1] + p[2]);
    const Expr difference_a = let(p[1] - p[2]);
    if (s_.m == 2) return {let(p[0] + sum_a), let(difference_a + p[3])};
    const Expr sum_b = let(p[3] + p[4]);
    const Expr difference_b = let(p[3] - p[4]);
    return {let(p[0] + sum_a + sum_b), scaled(kA, difference_a, simd_.number(kB) * difference_b),
            scaled(kA * kA, sum_a, simd_.number(kB * kB) * sum_b),
            scaled(kA * kA * kA, difference_a, scaled(kB * kB * kB, difference_b, p[5]))};
  }

  // Transforms the columns of a square, and gives its rows to `row`, which transforms each in its turn.
  using LineTransform = Line (Winograd::*)(const Line&) const;
  void transform(LineTransform line, const std::function<Expr(int, int)>& element,
                 const std::function<void(int, const Line&)>& row) const {
    std::vector<Line> rows;
    for (int j = 0; j < s_.n; ++j) {
      Line column;
      for (int i = 0; i < s_.n; ++i) column.push_back(element(i, j));
      column = (this->*line)(column);
      rows.resize(column.size());
      for (size_t i = 0; i < column.size(); ++i) rows[i].push_back(column[i]);
    }
    for (int i = 0; i < std::ssize(rows); ++i) row(i, (this->*line)(rows[i]));
  }

  void transform_inputs(const Dim& row, const Index& corner) const {
    std::vector<Line> pointers(s_.n);
    for (int i = 0; i < s_.n; ++i) {
      for (int j = 0; j < s_.n; ++j) pointers[i].push_back(pixel_at(kernel_, corner, {i, j}));
    }
    // Of the cores, the first with only its falling diagonal; then of its rising one, and last of the rim.
    const int side = s_.m / 2;
    Line energies(side * side + 2);
    for (Expr& energy : energies) energy = code_.variable("energy", simd_.number(0));
    simd_.over(s_.channels, 1, [&](const Block& block) {
      const Lanes& lanes = block[0];
      Expr rim = simd_.number(0);
      transform(
          &Winograd::input_line,
          [&](int i, int j) {
            Expr x = let(simd_.load(pointers[i][j], lanes.first, lanes.count));
            if (i == 0 || j == 0 || i > s_.m || j > s_.m) {
              rim = let(simd_.fma(x, x, rim));
            } else {
              const Expr& core = energies[i + j == 3 ? side * side : (i - 1) / 2 * side + (j - 1) / 2];
              code_.assign(core, simd_.fma(x, x, core));
            }
            return x;
          },
          [&](int i, const Line& line) {
            for (int j = 0; j < s_.n; ++j)
              simd_.store(inputs_, (i * s_.n + j) * input_plane_ + row * input_row_ + lanes.first, line[j]);
          });
      code_.assign(energies.back(), energies.back() + rim);
    });
    code_.assign(is_even_[row], is_even(energies, corner));
  }

  Expr is_even(Line energies, const Index& corner) const {
    for (Expr& energy : energies)
      energy = code_.let("energy", simd_.first_lane(simd_.across_lanes(ir::Reduction::Sum, energy)));
    const Expr falling = energies[0];
    const Expr rising = energies.end()[-2];
    const Expr rest =
        code_.let("rest", std::accumulate(energies.begin() + 1, energies.end() - 2, energies.back()));
    energies[0] = falling + rising;
    const Expr total = energies[0] + rest + kir::number(DType::F32, kLeastEnergy);
    const Expr least = code_.let("least", total * kir::number(DType::F32, 1 / kMostContrast));
    Expr even = kir::boolean(true);
    const int side = s_.m / 2;
    for (int core = 0; core < side * side; ++core) {
      const Expr has_results =
          both(less(Expr(corner[1] + core / side * 2 * s_.dilations[0]), window_.result[1]),
               less(Expr(corner[2] + core % side * 2 * s_.dilations[1]), window_.result[2]));
      Expr is_in_scale = less(least, energies[core]);
      if (core == 0)
        is_in_scale = both(is_in_scale, both(less(least, rest + falling), less(least, rest + rising)));
      even = both(even, either(negation(has_results), is_in_scale));
    }
    return even;
  }

  void multiply(const Dim& group, const Dim& position) const {
    kernel_.require_room(s_.weight_bytes());
    const Expr weights = kernel_.constant(
        "weights", kernel_.anchor().inputs[1],
        [s = s_, panel = panel_](const Tensor& filter) { return transform_weights(filter, s, panel); });
    const Tile tile = kernel_.schedule().tile;
    const int64_t tiles = ceil_div(block_, tile.rows);
    const int64_t columns = int64_t{tile.vectors} * simd_.width();
    code_.loop("block", ceil_div(s_.group_filters, columns), [&](const Dim& number) {
      for_column_block(simd_, s_.group_filters, tile.vectors, number, [&](const Block& block) {
        Line right;
        for (int64_t v = 0; v < std::ssize(block); ++v) {
          right.push_back(code_.let(
              "right", offset(weights, (group * (s_.n * s_.n) + position) * (s_.group_filters * s_.channels) +
                                           panel_position(number * columns + v * simd_.width(), s_.channels,
                                                          panel_))));
        }
        for_row_tiles(code_, block_, tile.rows, 0, tiles, [&](const RowTile& rows) {
          const Expr left =
              code_.let("left", offset(inputs_, position * input_plane_ + rows.rows[0] * input_row_));
          const Accumulators sums(simd_, rows.rows.size(), block.size(), s_.channels);
          code_.loop("k", s_.channels, [&](const Dim& k) {
            prefetch_share(code_, right[0], s_.channels * columns * 4, tiles, s_.channels, rows.number, k);
            sums.step([&](int row) { return left[row * input_row_ + k]; },
                      [&](int v) { return simd_.load(right[v], k * panel_); });
          });
          simd_.store_tile(products_, sums.finish(), [&](int row, int v) {
            return position * product_plane_ + rows.rows[row] * s_.group_filters + block[v].first;
          });
        });
      });
    });
  }

  // How many of a group's filters exist, and how many results in a row of a square.
  Dim filters_in(const Dim& group) const {
    if (s_.filters % s_.group_filters == 0) return s_.group_filters;
    return code_.index("count", ir::min(s_.filters - group * s_.group_filters, s_.group_filters));
  }
  Dim pixels_across(const Index& corner) const {
    const int64_t across = s_.dilations[1];
    if (floor_mod(window_.result[2], s_.m * across) == 0) return s_.m;
    const Dim rest = window_.result[2] - corner[2];
    return code_.index("pixels", ir::min(across == 1 ? rest : ceil_div(ir::max(rest, 0), across), s_.m));
  }

  void finish_row(const Index& corner, const Dim& i, const Dim& pixels, const std::vector<Line>& tile,
                  const Block& block, Simd::Epilogue epilogue) const {
    const Dim row = corner[1] + i * s_.dilations[0];
    const auto result_index = [&](const Dim& pixel, const Dim& filter) {
      return Index{corner[0], row, corner[2] + pixel * s_.dilations[1], filter};
    };
    code_.when(less(Expr(row), window_.result[1]),
               [&] { simd_.finish(tile, pixels, block, result_index, epilogue); });
  }

  void transform_products(const Dim& row, const Index& corner, const Dim& group) const {
    const Dim count = filters_in(group);
    const Dim pixels = pixels_across(corner);
    code_.loop("j", 0, count, simd_.width(), [&](const Dim& j) {
      const bool whole = s_.filters % simd_.width() == 0;
      const Lanes lanes =
          kernel_.lanes(group * s_.group_filters + j,
                        whole ? Dim(simd_.width()) : ir::min(count - j, simd_.width()), s_.filters);
      transform(
          &Winograd::result_line,
          [&](int a, int b) {
            return let(simd_.load(products_, (a * s_.n + b) * product_plane_ + row * s_.group_filters + j));
          },
          [&](int i, const Line& line) {
            std::vector<Line> tile;
            for (const Expr& value : line) tile.push_back({value});
            finish_row(corner, i, pixels, tile, {lanes}, Simd::Epilogue::Unrolled);
          });
    });
  }

  // A register tile is one row of the square by a few vectors of filters.
  void convolve_directly(const Index& corner, const Dim& group) const {
    const int64_t depth = 9 * s_.channels;
    const Matrices layout = {.depth = depth, .depth_stride = s_.filters, .columns = s_.filters};
    const Expr weights = kernel_.constant(
        "plain_weights", kernel_.anchor().inputs[1],
        [layout, panel = panel_](const Tensor& filter) { return pack_panels(filter, layout, panel); });
    const int width = simd_.width();
    const int vectors = 8 / s_.m;
    const Dim count = filters_in(group);
    const Dim pixels = pixels_across(corner);
    code_.loop("j", 0, count, int64_t{vectors} * width, [&](const Dim& j) {
      Block block;
      Line right;
      for (int v = 0; v < vectors; ++v) {
        const Dim first = group * s_.group_filters + j + v * width;
        block.push_back(kernel_.lanes(first, ir::max(ir::min(count - j - v * width, width), 0), s_.filters));
        const Dim column = code_.index("column", ir::min(first, (s_.filters - 1) / width * width));
        right.push_back(code_.let("right", offset(weights, panel_position(column, depth, panel_))));
      }
      code_.loop("row", s_.m, [&](const Dim& i) {
        const Accumulators sums(simd_, s_.m, vectors, depth);
        code_.loops(window_.taps, [&](const Index& tap) {
          Line left;
          for (int column = 0; column < s_.m; ++column)
            left.push_back(pixel_at(kernel_, corner, {i + tap[0], tap[1] + column}));
          const Dim first_step = flatten(tap, window_.taps) * s_.channels;
          code_.loop("k", s_.channels, [&](const Dim& k) {
            sums.step([&](int row) { return left[row][k]; },
                      [&](int v) { return simd_.load(right[v], (first_step + k) * panel_); });
          });
        });
        finish_row(corner, i, pixels, sums.finish(), block, Simd::Epilogue::Looped);
      });
    });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  Simd simd_;
  ir::SlidingWindow window_;
  Sizes s_;
  int64_t block_;  // squares that are transformed together
  int panel_;
  int64_t input_row_;
  int64_t input_plane_;
  int64_t product_plane_;
  Expr inputs_;    // [position][square][channel]
  Expr products_;  // [position][square][filter of the group]
  Expr is_even_;   // [square]: whether the transform is accurate for each of its results
};

template <int kResults>
constexpr Generator generator(std::string_view algorithm) {
  return {.algorithm = algorithm,
          .family = "winograd",
          .cost = [](Kernel& kernel) { return relative_cost(kernel, kResults); },
          .write = [](Kernel& kernel) { Winograd(kernel, kResults).write(); },
          .offer = [](Kernel& kernel) { return offer_winograd(kernel, kResults); },
          .takes_tile = true};
}

}  // namespace

Expr pixel_at(Kernel& kernel, Index index, const Index& tap) {
  const ir::SlidingWindow window(kernel.anchor());
  const Strided x = kernel.memory(window.input);
  Expr inside = kir::boolean(true);
  for (int axis = 0; axis < window.axes(); ++axis) {
    index[axis + 1] = window.position(axis, index[axis + 1], tap[axis]);
    inside = both(inside, kir::within(index[axis + 1], window.input.dim(axis + 1)));
  }
  const Expr zeros = kernel.zeros(DType::F32, window.input.dim(-1).upper());
  return kernel.code().let("pixel", select(inside, offset(x.pointer, x.offset(extended(index, {0}))), zeros));
}

const Generator kWinograd2 = generator<2>("winograd2");
const Generator kWinograd4 = generator<4>("winograd4");

}  // namespace mlpk::kernels
