// softmax(f(queries x keys)) x values as one kernel, where f is any elementwise work, such as a scale or a
// mask.
//
// The scores of a few queries at a time go through scratch that stays in the cache, so the whole matrix of
// scores, which grows with the square of the length, never exists.
#include <algorithm>

#include "packager/kernels/generators.h"
#include "packager/kernels/right_operand.h"
#include "packager/kernels/rows.h"

namespace mlpk::kernels {
namespace {

// A multiple of most tiles' heights.
constexpr int64_t kQueries = 24;

class Attention {
 public:
  explicit Attention(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        simd_(kernel, DType::F32),
        scores_(*kernel.call().scores),
        softmax_(*kernel.call().softmax),
        queries_(scores_.types[0].shape.end()[-2]),
        keys_(scores_.types[0].shape.back()),
        block_(kernel.schedule().block_rows),
        score_tile_(kernel.schedule().tile),
        value_tile_(kernel.schedule().second_tile),
        packed_keys_(simd_, right_matrices(scores_, "keys"), score_tile_.vectors,
                     RightOperand::Use::WholeMatrix),
        packed_values_(simd_, right_matrices(kernel.anchor(), "values"), value_tile_.vectors,
                       RightOperand::Use::WholeMatrix),
        // One more vector keeps the rows out of each other's sets in the cache.
        row_stride_(packed_keys_.blocks() * packed_keys_.block_columns() + simd_.width()),
        rows_(kernel.scratch("scores", DType::F32, row_stride_ * block_)) {}

  void write() const {
    const ir::Shape& shape = kernel_.anchor().types[0].shape;
    const auto heads = std::span(shape).first(shape.size() - 2);
    const Dim work =
        scores_.types[0].size() * ((scores_.inputs[0].dim(-1) + shape.back()) * 2 + kCostlyFunction);
    const Dim blocks = ceil_div(queries_, block_);
    const Expr packed_head = code_.variable("packed_head", Dim(-1));
    kernel_.tasks(ir::Shape{ir::product(heads), blocks}, work, [&](const Index& task) {
      Index head = unflatten(task[0], heads);
      for (size_t axis = 0; axis < head.size(); ++axis)
        head[axis] = code_.index("head", head[axis], 0, heads[axis].upper() - 1);
      code_.when(negation(equal(packed_head, task[0])), [&] {
        code_.assign(packed_head, task[0]);
        for (const RightOperand* operand : {&packed_keys_, &packed_values_}) {
          each_block(*operand,
                     [&](const Dim& number, const Block& block) { operand->prepare(head, number, block); });
        }
      });
      const Dim first = task[1] * block_;
      const Dim count = floor_mod(queries_, block_) == 0
                            ? Dim(block_)
                            : code_.index("count", ir::min(queries_ - first, block_), 1, block_);
      score(head, first, count);
      code_.loop("row", count, [&](const Dim& row) { weigh(head, first + row, row); });
      mix(head, first, count);
    });
  }

 private:
  void each_block(const RightOperand& operand,
                  const std::function<void(const Dim&, const Block&)>& body) const {
    code_.loop("block", operand.blocks(), [&](const Dim& number) {
      operand.at_block(number, [&](const Block& block) { body(number, block); });
    });
  }

  using Sums = std::vector<std::vector<Expr>>;
  using Sink = std::function<void(const Sums&, const RowTile&, const Block&, const Dim& number)>;

  // `left` is a [count, depth] matrix.
  void multiply(const Strided& left, const Dim& count, const Dim& depth, const RightOperand& right,
                const Index& head, const Tile& shape, const Sink& sink) const {
    each_block(right, [&](const Dim& number, const Block& block) {
      const RightOperand::Reader reader = right.open(head, number, block);
      for_row_tiles(code_, count, shape.rows, 0, block_ + 1, [&](const RowTile& tile) {
        const Accumulators sums(simd_, tile.rows.size(), block.size(), depth.upper());
        code_.loop("k", depth, [&](const Dim& k) {
          sums.step([&](int row) { return left.at({tile.rows[row], k}); },
                    [&](int v) { return reader.load(v, k); });
        });
        sink(sums.finish(), tile, block, number);
      });
    });
  }

  void score(const Index& head, const Dim& first, const Dim& count) const {
    const ir::Value q = scores_.inputs[0];
    const Strided all = kernel_.memory(q);
    const Strided left{
        code_.let("queries", offset(all.pointer, all.offset(operand_index(q, head, first, 0)))),
        {all.strides.end()[-2], all.strides.back()}};
    multiply(left, count, q.dim(-1), packed_keys_, head, score_tile_,
             [&](const Sums& sums, const RowTile& tile, const Block& block, const Dim& number) {
               for (size_t row = 0; row < tile.rows.size(); ++row) {
                 for (int64_t v = 0; v < std::ssize(block); ++v) {
                   simd_.store(rows_,
                               tile.rows[row] * row_stride_ + number * packed_keys_.block_columns() +
                                   v * simd_.width(),
                               sums[row][v]);
                 }
               }
             });
  }

  // Turns one row of scores into weights, in place.
  void weigh(Index index, const Dim& query, const Dim& row) const {
    index.push_back(query);
    Strided line{code_.let("line", offset(rows_, row * row_stride_)), ir::Shape(index.size(), 0)};
    line.strides.emplace_back(1);
    kernel_.provide(scores_.result(), line);
    kernel_.provide(softmax_.result(), line);
    const ir::Value weights = kernel_.anchor().inputs[0];
    const Row scores(kernel_, softmax_.inputs[0], index, line.pointer);
    scores.softmax([&](const Lanes& lanes, const Expr& value) {
      simd_.store(line.pointer, lanes.first, value);
      if (weights != softmax_.result())
        simd_.store(line.pointer, lanes.first, kernel_.vector(weights, scores.at(lanes), lanes));
    });
  }

  void mix(const Index& head, const Dim& first, const Dim& count) const {
    multiply({rows_, {row_stride_, 1}}, count, keys_, packed_values_, head, value_tile_,
             [&](const Sums& sums, const RowTile& tile, const Block& block, const Dim& /*number*/) {
               const auto result_index = [&](const Dim& row, const Dim& column) {
                 Index index = head;
                 index.insert(index.end(), {first + tile.rows[0] + row, column});
                 return index;
               };
               simd_.finish(sums, tile.valid, block, result_index);
             });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  Simd simd_;
  const ir::Node& scores_;
  const ir::Node& softmax_;
  Dim queries_;
  Dim keys_;
  int64_t block_;
  Tile score_tile_;
  Tile value_tile_;
  RightOperand packed_keys_;
  RightOperand packed_values_;
  Dim row_stride_;
  Expr rows_;
};

Schedule offer(Kernel& kernel) {
  const ir::Shape& scores = kernel.call().scores->types[0].shape;
  const int64_t block = std::min(kQueries, scores.end()[-2].upper());
  const auto tile_for = [&](const ir::Node& matmul, int max_rows) {
    return choose_tile(Simd(kernel, DType::F32), block, matmul.inputs[1].dim(-1).upper(), max_rows);
  };
  return {.tile = tile_for(*kernel.call().scores, kMaxScatteredRows * 2),
          .second_tile = tile_for(kernel.anchor(), kMaxScatteredRows * (scores.back().is_constant() ? 2 : 1)),
          .block_rows = block};
}

}  // namespace

const Generator kAttention = {
    .algorithm = "attention",
    .family = "attention",
    .cost = [](Kernel& kernel) { return kernel.call().softmax != nullptr ? Cost(1) : std::nullopt; },
    .write = [](Kernel& kernel) { Attention(kernel).write(); },
    .offer = offer,
    .takes_tile = true};

}  // namespace mlpk::kernels
