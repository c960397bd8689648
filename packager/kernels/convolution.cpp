// Convolutions as products of [pixels, taps x channels] by [taps x channels, filters], without ever
// building the left matrix. There are three ways for a tile to find its pixels' inputs:
//
//   - With no padding, each tap is a fixed distance from a pixel's first.
//   - On a wide map, the input lines that one line of results needs are first copied to scratch, with their
//     padding. Neighbouring pixels are then a fixed distance apart too, so tiles can be tall.
//   - Otherwise each tap gets a pointer for each pixel: to the input, or to zeros.
#include <algorithm>
#include <utility>

#include "packager/ir/window.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/product.h"

namespace mlpk::kernels {
namespace {

// Lines shorter than this leave too much to the remainder tile.
constexpr int64_t kWideMap = 20;

// With fewer channels than this, finding the pointers would take as long as using them.
constexpr int64_t kManyChannels = 64;

// Of pixels, for copying lines.
constexpr int64_t kMostPadding = 1024;

enum class Way : uint8_t { Lines, Pixels };

class Convolution {
 public:
  explicit Convolution(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        window_(kernel.anchor()),
        weights_(kernel.anchor().inputs[1]),
        groups_(kernel.anchor().as<ir::Conv>()->groups),
        pairing_(kernel, kernel.anchor()),
        channels_(pairing_.steps(weights_.dim(-2)).constant_term()),
        filters_(weights_.dim(-1).constant_term() / groups_),
        depth_(ir::product(window_.taps).constant_term() * channels_) {}

  // It refers to this object.
  Product product(Way way) {
    x_ = pairing_ ? pairs_in_memory(kernel_, window_.input) : kernel_.memory(window_.input);
    const int64_t depth = pairing_ ? 2 * depth_ : depth_;
    const auto weight_index = [this](const Index& batch, const Dim& k, const Dim& column) {
      return extended(unflatten(k, std::span(weights_.shape()).first(weights_.rank() - 1)),
                      {batch.back() * filters_ + column});
    };
    Product product;
    product.right = {weights_,
                     "panels",
                     depth,
                     filters_,
                     weight_index,
                     {groups_, filters_, depth, groups_ * filters_, filters_},
                     [](const Index& batch) { return batch.back(); },
                     pairing_};
    way == Way::Lines ? by_lines(product) : by_pixels(product);
    return product;
  }

  Cost cost(Way way) const {
    const bool scattered =
        !pairing_ && kernel_.call().memory.at(window_.input).strides.back() != 1 && channels_ > 1;
    const bool small_weights =
        depth_ * filters_ * byte_size(weights_.dtype()) <= kernel_.settings().variant.l2_bytes / 2;
    const bool wide = window_.result[window_.axes()].upper() >= kWideMap && small_weights &&
                      (channels_ < kManyChannels || filters_ <= 32);
    // Scratch would hold the gaps between taps and between pixels too.
    const int last = window_.axes() - 1;
    const bool sparse = std::max(window_.span(last, 1), window_.op.strides[last]) >
                        window_.input.dim(last + 1).upper() + kMostPadding;
    if (sparse || kernel_.call().line_axis > last) return way == Way::Pixels ? Cost(1) : std::nullopt;
    const bool copying_pays = (window_.is_padded() && (scattered || wide)) || (wide && depth_ > channels_);
    return cost_by_rule(copying_pays == (way == Way::Lines));
  }

 private:
  // The batch is (group), and the rows are all the pixels of all the images.
  void by_pixels(Product& product) {
    const auto pixels = std::span(window_.result).first(window_.axes() + 1);
    product.batches = {groups_};
    const Kernel::Lines range = kernel_.positions(window_.axes() + 1);
    product.rows = range.count;
    const bool pointwise = depth_ == channels_ && !window_.is_padded() &&
                           std::ranges::equal(pixels, std::span(window_.input.shape()).first(pixels.size()));
    product.max_tile_rows =
        pointwise ? max_rows_at_stride(channels_ * byte_size(x_.pointer.dtype())) : kMaxScatteredRows;
    product.row_bytes = channels_ * byte_size(x_.pointer.dtype()) *
                        (depth_ > channels_ ? element_count(window_.op.strides) : 1);
    product.result_index = [this, pixels, range](const Index& batch, const Dim& row, const Dim& column) {
      return extended(unflatten(range.first + row, pixels), {batch[0] * filters_ + column});
    };
    product.most_parts = depth_ == channels_ ? channels_ : ir::product(window_.taps).constant_term();
    product.walk = [this, pixels, range](const Product::Walk& walk, const Product::Sweep& sweep) {
      std::vector<Index> corners;
      for (const Dim& row : walk.rows) {
        Index corner = unflatten(range.first + row, pixels);
        for (int axis = 0; axis < window_.axes(); ++axis)
          corner[axis + 1] = window_.position(axis, corner[axis + 1], 0);
        corners.push_back(extended(corner, {walk.batch[0] * channels_}));
      }
      walk_taps(corners, walk, sweep);
    };
  }

  // A part is some of the taps or, where there is only one, some of the channels.
  void walk_taps(std::vector<Index> corners, const Product::Walk& walk, const Product::Sweep& sweep) const {
    std::vector<Dim> starts;
    for (Index& corner : corners) {
      starts.push_back(code_.index("start", x_.offset(corner)));
      for (int axis = 1; axis <= window_.axes(); ++axis) corner[axis] = code_.index("corner", corner[axis]);
    }
    Expr zeros;
    if (window_.is_padded()) zeros = kernel_.zeros(x_.pointer.dtype(), channels_);
    const int64_t taps = ir::product(window_.taps).constant_term();
    const int64_t channels = taps == 1 ? channels_ / walk.parts : channels_;
    const Dim first_channel = taps == 1 ? walk.part * channels : 0;
    const auto add_tap = [&](const Index& tap) {
      std::vector<Expr> pointers;
      std::vector<Dim> steps(corners.size(), x_.strides.back());  // from one channel to the next
      for (size_t row = 0; row < corners.size(); ++row) {
        Dim position = starts[row];
        Expr inside = kir::boolean(true);
        for (int axis = 0; axis < window_.axes(); ++axis) {
          const Dim shift = tap[axis] * window_.op.dilations[axis];
          position = position + shift * x_.strides[axis + 1];
          if (window_.is_padded(axis))
            inside = both(inside, kir::within(corners[row][axis + 1] + shift, window_.input.dim(axis + 1)));
        }
        const Expr pointer = offset(x_.pointer, position);
        pointers.push_back(code_.let("left", zeros ? select(inside, pointer, zeros) : pointer));
        if (zeros && steps[row] != 1)
          steps[row] =
              code_.index("step", select(inside, steps[row], Dim(0)),
                          std::min<int64_t>(steps[row].lower(), 0), std::max<int64_t>(steps[row].upper(), 0));
      }
      sweep(flatten(tap, window_.taps) * channels_ + first_channel, channels,
            [&](int row, const Dim& k) { return pointers[row][(first_channel + k) * steps[row]]; });
    };
    if (taps == 1 || walk.parts == 1) {
      code_.loops(window_.taps, add_tap);
      return;
    }
    code_.loop("tap", taps / walk.parts, [&](const Dim& tap) {
      add_tap(unflatten(walk.part * (taps / walk.parts) + tap, window_.taps));
    });
  }

  // The batch is (image, the other spatial axes..., group), and the rows are the pixels of one line.
  void by_lines(Product& product) {
    const int last = window_.axes() - 1;
    const int64_t stride = window_.op.strides[last];
    const auto outer_taps = std::span(window_.taps).first(last);
    product.batches = ir::Shape(window_.result.begin(), window_.result.end() - 2);
    product.batches.emplace_back(groups_);
    product.rows = window_.result[last + 1];
    product.max_tile_rows = max_rows_at_stride(channels_ * stride * byte_size(x_.pointer.dtype()));
    const int64_t pixel_bytes =
        ir::product(outer_taps).constant_term() * channels_ * stride * byte_size(x_.pointer.dtype());
    product.max_block_rows =
        std::clamp<int64_t>(kernel_.settings().variant.l1_bytes / std::max<int64_t>(pixel_bytes, 1), 56, 512);
    product.result_index = [this](Index index, const Dim& row, const Dim& column) {
      const Dim group = std::exchange(index.back(), row);
      return extended(index, {group * filters_ + column});
    };
    product.prepare = [this](const Index& batch, const Dim& origin, int64_t rows) {
      stage(batch, origin, rows);
    };
    product.walk = [this, last, stride, outer_taps](const Product::Walk& walk, const Product::Sweep& sweep) {
      const int64_t taps = window_.taps[last].constant_term();
      const int64_t dilation = window_.op.dilations[last];
      code_.loop("line", ir::product(outer_taps), [&](const Dim& line) {
        std::vector<Expr> pointers;
        for (const Dim& row : walk.rows) {
          pointers.push_back(code_.let(
              "left", offset(lines_.pointer, lines_.offset({line, (row - walk.origin) * stride, 0}))));
        }
        // Taps that follow one another in memory make one long sweep.
        const int64_t joined = lines_.strides[1] * dilation == lines_.strides[2] * channels_ ? taps : 1;
        code_.loop("tap", taps / joined, [&](const Dim& tap) {
          sweep((line * taps + tap) * channels_, joined * channels_,
                [&](int row, const Dim& k) { return pointers[row][lines_.offset({0, tap * dilation, k})]; });
        });
      });
    };
  }

  // Fills lines_, as [line][pixel][channel] or, where the input keeps its channels apart,
  // [line][channel][pixel].
  void stage(const Index& batch, const Dim& origin, int64_t rows) {
    const int last = window_.axes() - 1;
    const auto outer_taps = std::span(window_.taps).first(last);
    const int64_t span = window_.span(last, rows);
    const bool planar = x_.strides.back() != 1 && channels_ > 1;
    lines_ = {kernel_.scratch("lines", x_.pointer.dtype(), ir::product(outer_taps) * span * channels_),
              {span * channels_, planar ? 1 : channels_, planar ? span : 1}};

    const Dim left = code_.index("left_edge", window_.position(last, origin, 0));
    const Dim begin = code_.index("begin", ir::min(ir::max(-left, 0), span));
    const Dim end = code_.index("end", ir::max(ir::min(window_.input.dim(last + 1) - left, span), begin));
    code_.loops(outer_taps, [&](const Index& tap) {
      Index index = batch;
      Expr inside = kir::boolean(true);
      for (int axis = 0; axis < last; ++axis) {
        index[axis + 1] = window_.position(axis, batch[axis + 1], tap[axis]);
        inside = both(inside, kir::within(index[axis + 1], window_.input.dim(axis + 1)));
      }
      index.back() = left + begin;
      index.push_back(batch.back() * channels_);
      const Dim count = code_.index("count", select(inside, end - begin, Dim(0)), 0, span);
      const Dim line = lines_.offset({flatten(tap, outer_taps), 0, 0});
      const Dim& pixel = lines_.strides[1];
      code_.loop("channel", planar ? channels_ : 1, [&](const Dim& channel) {
        const Dim to = line + channel * span;
        const Dim from = x_.offset(index) + channel * x_.strides.back();
        clear(to, begin * pixel);
        if (x_.strides[last + 1] == pixel) {
          copy(to + begin * pixel, from, count * pixel);
        } else {
          code_.loop("j", count, [&](const Dim& j) {
            copy(to + (begin + j) * pixel, from + j * x_.strides[last + 1], pixel);
          });
        }
        clear(to + (begin + count) * pixel, (span - begin - count) * pixel);
      });
    });
  }

  // A compiler's own vectors move more short integers at a time.
  Simd copier() const {
    const DType dtype = x_.pointer.dtype();
    return {kernel_, dtype, dtype == DType::F32 ? Simd::Mode::Any : Simd::Mode::Scalar};
  }

  void clear(const Dim& to, const Dim& count) const {
    const Simd simd = copier();
    const Dim total = code_.index("count", count);
    code_.loop("j", 0, total, simd.width(), [&](const Dim& j) {
      simd.store(lines_.pointer, to + j, simd.number(0), ir::min(total - j, simd.width()));
    });
  }

  void copy(const Dim& to, const Dim& from, const Dim& count) const {
    const Simd simd = copier();
    simd.over(count, 1, [&](const Block& block) {
      const auto& [first, lanes] = block[0];
      simd.store(lines_.pointer, to + first, simd.load(x_.pointer, from + first, lanes), lanes);
    });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  ir::SlidingWindow window_;
  Strided x_;
  ir::Value weights_;
  int64_t groups_;
  Pairing pairing_;
  int64_t channels_;  // or pairs of them; in a group, as are the filters
  int64_t filters_;
  int64_t depth_;
  Strided lines_;
};

template <Way kWay>
constexpr Generator generator(std::string_view algorithm) {
  return {.algorithm = algorithm,
          .family = "conv",
          .cost =
              [](Kernel& kernel) {
                const bool fits = only_for<ir::Conv>(kernel) && !kDepthwise.cost(kernel);
                return fits ? Convolution(kernel).cost(kWay) : std::nullopt;
              },
          .write = [](Kernel& kernel) { multiply(kernel, Convolution(kernel).product(kWay)); },
          .offer = [](Kernel& kernel) { return schedule_product(kernel, Convolution(kernel).product(kWay)); },
          .takes_tile = true};
}

}  // namespace

const Generator kConvLines = generator<Way::Lines>("conv_lines");
const Generator kConvPixels = generator<Way::Pixels>("conv_pixels");

}  // namespace mlpk::kernels
