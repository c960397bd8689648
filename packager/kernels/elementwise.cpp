// Kernels with no anchor: a loop over the result, in whichever form its memory accesses suit. The schedule
// has no tile for single elements, one row for vectors, and a square for a transposition.
#include <algorithm>

#include "packager/kernels/generators.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {
namespace {

// A long run of elements is shared between threads in pieces of this many.
constexpr int64_t kPiece = 4096;

// Narrower vectors have no instruction that looks up 256 entries.
constexpr int kLookupLanes = 16;

class Map {
 public:
  explicit Map(Kernel& kernel)
      : kernel_(kernel),
        root_(kernel.call().results[0]),
        shape_(root_.shape()),
        work_(root_.type().size() * std::max<int64_t>(fused_cost(kernel.call()), 1)),
        costly_(fused_cost(kernel.call()) >= kCostlyFunction),
        outermost_(kernel.call().line_axis + 1) {}

  Schedule offer() const {
    const int inner = plan::innermost_axis(shape_);
    const Simd simd(kernel_, root_.dtype());
    if (!simd.has_vectors() || (inner < 0 && !costly_) || !needs_words() || std::max(inner, 0) < outermost_)
      return {};
    // Axes are merged into the vector loop for as long as that scatters no access. A costly function is
    // worth a scattered load, if the vectors would otherwise be mostly empty.
    int first = std::max(inner, 0);
    const int scattered = irregular(simd, first);
    while (first > outermost_ && (simd.width() > 1 || is_flat()) &&
           (irregular(simd, first - 1) <= scattered || (costly_ && 2 * run(first).upper() < simd.width())))
      --first;
    if (const int across = scattered > 0 ? axis_to_transpose(simd, inner) : -1; across >= 0)
      return {.tile = {simd.width(), 1}, .axis = across};
    if (!costly_ && (scattered > 0 || (simd.width() > 1 && run(first).upper() < 4))) return {};
    return {.tile = {1, 1}, .axis = first};
  }

  void write() const {
    const Schedule& schedule = kernel_.schedule();
    const Simd simd(kernel_, root_.dtype());
    if (schedule.tile.rows == 0) {
      by_elements();
    } else if (schedule.tile.rows == 1) {
      by_vectors(simd, schedule.axis);
    } else {
      by_squares(simd, schedule.axis, plan::innermost_axis(shape_));
    }
  }

 private:
  // Work on short integers alone is left to the compiler, whose vectors hold more of them.
  bool needs_words() const {
    return root_.dtype() == DType::F32 ||
           std::ranges::any_of(kernel_.call().nodes, [&](const ir::Node* node) {
             return node->is<ir::Quantize>() || (node->is<ir::Lookup>() && kernel_.width() >= kLookupLanes) ||
                    (!node->inputs.empty() && !is_view(*node) && node->inputs[0].dtype() == DType::F32) ||
                    node->types[0].dtype == DType::F32;
           });
  }

  // Whether all that it reads and writes lies in the result's order, or is one element or a table.
  bool is_flat() const {
    const plan::Call& call = kernel_.call();
    const auto is_in_order = [&](const auto& read) {
      const auto& [value, view] = read;
      return value.type().size() == 1 || value.rank() != root_.rank() ||
             (value.shape() == shape_ && is_dense(view, shape_));
    };
    return is_dense(call.destinations[0], shape_) && std::ranges::all_of(call.memory, is_in_order) &&
           std::ranges::all_of(call.nodes, [](const ir::Node* node) { return is_pointwise(*node); });
  }

  // The elements in the axes from `first` on.
  Dim run(int first) const { return ir::product(std::span(shape_).subspan(first)); }

  Index joined(Index outer, int first, const Dim& position) const {
    outer.resize(first);
    return extended(outer, unflatten(position, std::span(shape_).subspan(first)));
  }

  int irregular(const Simd& simd, int first) const {
    return simd.irregular(run(first), [&](const Lanes& lanes) {
      kernel_.finish(joined(Index(first, 0), first, lanes.first), lanes, {});
    });
  }

  // Gives `body` the elements of the axes from `first` on, as a start and a count.
  void by_runs(int first, const std::function<void(const Index&, const Dim&, const Dim&)>& body) const {
    const Dim extent = run(first);
    const bool in_pieces = Kernel::worth_sharing(work_) && extent.upper() > kPiece;
    ir::Shape outer(shape_.begin(), shape_.begin() + first);
    outer.push_back(in_pieces ? ceil_div(extent, kPiece) : 1);
    kernel_.tasks(outer, work_, [&](const Index& index) {
      const Dim start = index.back() * kPiece;
      body(index, start, in_pieces ? ir::min(extent - start, kPiece) : extent);
    });
  }

  void by_elements() const {
    if (!is_flat())
      return kernel_.tasks(shape_, work_, [&](const Index& index) { kernel_.finish(index, {}); });
    by_runs(outermost_, [&](const Index& index, const Dim& start, const Dim& count) {
      kernel_.code().loop("j", count,
                          [&](const Dim& j) { kernel_.finish(joined(index, outermost_, start + j), {}); });
    });
  }

  void by_vectors(const Simd& simd, int first) const {
    by_runs(first, [&](const Index& index, const Dim& start, const Dim& count) {
      simd.over(start, count, run(first), 1, [&](const Block& block) {
        kernel_.finish(joined(index, first, block[0].first), block[0], {});
      });
    });
  }

  // Where the operands are contiguous along another axis, squares are read along that one and transposed.
  int axis_to_transpose(const Simd& simd, int inner) const {
    const auto reads_well = [&](int axis) {
      return 2 * shape_[axis].upper() >= simd.width() &&
             simd.is_regular(shape_[axis], [&](const Lanes& lanes) {
               Index index(shape_.size(), 0);
               index[axis] = lanes.first;
               kernel_.vector(root_, index, lanes);
             });
    };
    if (costly_ || root_.dtype() != DType::F32 || simd.width() == 1 ||
        2 * shape_[inner].upper() < simd.width() || kernel_.result().strides[inner] != 1)
      return -1;
    for (int axis = inner - 1; axis >= outermost_; --axis) {
      if (shape_[axis] != 1 && reads_well(axis)) return axis;
    }
    return -1;
  }

  void by_squares(const Simd& simd, int across, int inner) const {
    ir::Shape squares = shape_;
    for (const int axis : {across, inner}) squares[axis] = ceil_div(shape_[axis], simd.width());
    kernel_.tasks(squares, work_, [&](Index index) {
      for (const int axis : {across, inner}) index[axis] = index[axis] * simd.width();
      turn_square(simd, index, across, inner);
    });
  }

  void turn_square(const Simd& simd, Index index, int across, int inner) const {
    kir::Builder& code = kernel_.code();
    const int width = simd.width();
    const auto is_whole = [&](int axis) { return floor_mod(shape_[axis], width) == 0; };
    const auto lanes_along = [&](int axis) {
      return kernel_.lanes(index[axis],
                           is_whole(axis) ? Dim(width) : ir::min(shape_[axis] - index[axis], width),
                           shape_[axis]);
    };
    // The last square reads some rows again rather than part of a vector, and does not write them.
    const bool steps_back = !is_whole(across) && shape_[across].lower() >= width;
    const Dim start = index[across];
    const Dim last = shape_[across] - width;
    const Lanes read = steps_back ? kernel_.lanes(code.index("first", ir::min(start, last), 0, last.upper()),
                                                  width, shape_[across])
                                  : lanes_along(across);
    const Lanes written = lanes_along(inner);
    std::vector<Expr> square;
    index[across] = read.first;
    for (int lane = 0; lane < width; ++lane) {
      index[inner] =
          code.index("at", written.first + ir::min(lane, written.count - 1), 0, shape_[inner].upper() - 1);
      square.push_back(kernel_.vector(root_, index, read));
    }
    square = simd.transpose(std::move(square));
    const Strided result = kernel_.result();
    index[inner] = written.first;
    for (int lane = 0; lane < width; ++lane) {
      index[across] = read.first + lane;
      code.when(steps_back ? less_equal(Expr(start - read.first), Expr(Dim(lane)))
                           : less(Expr(Dim(lane)), read.count),
                [&] { simd.store(result.pointer, result.offset(index), square[lane], written.count); });
    }
  }

  Kernel& kernel_;
  ir::Value root_;
  ir::Shape shape_;
  Dim work_;
  bool costly_;
  int outermost_;  // of the axes that a vector may run along
};

}  // namespace

const Generator kMap = {
    .algorithm = "map",
    .family = "map",
    .cost = [](Kernel& kernel) { return kernel.call().anchor == nullptr ? Cost(1) : std::nullopt; },
    .write = [](Kernel& kernel) { Map(kernel).write(); },
    .offer = [](Kernel& kernel) { return Map(kernel).offer(); }};

}  // namespace mlpk::kernels
