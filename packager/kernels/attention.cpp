// softmax(f(queries x keys)) x values as one kernel, where f is any elementwise work, such as a scale or a
// mask.
//
// The scores of a few queries at a time go through scratch that stays in the cache, so the whole matrix of
// scores, which grows with the square of the length, never exists. Many queries share one packed copy of a
// head's keys and values. A few, as of a decoder's single token, read them where they lie.
#include <algorithm>

#include "formats/base/checked.h"
#include "packager/kernels/expression.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/right_operand.h"
#include "packager/kernels/rows.h"
#include "packager/kernels/totals.h"
#include "packager/plan/attention.h"

namespace mlpk::kernels {
namespace {

// A multiple of most tiles' heights.
constexpr int64_t kQueries = 24;

bool has_few_queries(const Kernel& kernel) {
  return kernel.anchor().inputs[0].dim(-2).upper() <= plan::kFewQueries;
}

RightMatrices right_of(Kernel& kernel, const ir::Node& product, std::string name) {
  const bool is_paired = !has_few_queries(kernel) && operands_of(kernel, product) != ir::Operands::Blocks;
  return right_matrices(product, std::move(name), is_paired ? Pairing(kernel, product) : Pairing());
}

class Attention {
 public:
  explicit Attention(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        simd_(kernel, DType::F32),
        scores_(*kernel.call().scores),
        softmax_(*kernel.call().softmax),
        queries_(scores_.types[0].shape.end()[-2]),
        block_(kernel.schedule().block_rows),
        score_tile_(kernel.schedule().tile),
        value_tile_(kernel.schedule().second_tile),
        in_place_(has_few_queries(kernel)),
        key_matrices_(right_of(kernel, scores_, "keys")),
        value_matrices_(right_of(kernel, kernel.anchor(), "values")),
        packed_keys_(simd_, key_matrices_, score_tile_.vectors,
                     in_place_ ? RightOperand::Use::Once : RightOperand::Use::WholeMatrix),
        packed_values_(simd_, value_matrices_, value_tile_.vectors,
                       in_place_ ? RightOperand::Use::Once : RightOperand::Use::WholeMatrix),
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
      const Index head = kernel_.coordinates(task[0], heads, "head");
      code_.when(both(kir::boolean(!in_place_), negation(equal(packed_head, task[0]))), [&] {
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

  using Sink = std::function<void(const TileValues&, const RowTile&, const Block&, const Dim& number)>;

  // The values of a long text outgrow the cache, so all tiles take one part of them before the next.
  std::optional<int64_t> steps_in_part(const RightMatrices& matrices, const RightOperand& right) const {
    const int64_t cache = kernel_.settings().variant.l2_bytes;
    const int64_t fitting = std::max<int64_t>(cache / 4 / (right.block_columns() * byte_size(DType::F32)), 1);
    const int64_t steps = matrices.steps().upper();
    if (in_place_ || kernel_.is_small() || matrices.pairing.has_exact_sums() || steps <= 2 * fitting)
      return std::nullopt;
    return std::max(fitting, ceil_div(steps, kMostParts));
  }

  // `left` is a [count, depth] matrix.
  void multiply(const Strided& left, const Dim& count, const RightMatrices& matrices,
                const RightOperand& right, const Index& head, const Tile& shape, const Sink& sink) const {
    const Dim depth = matrices.steps();
    const std::optional<int64_t> steps = steps_in_part(matrices, right);
    const Dim parts = steps ? code_.index("parts", ir::max(ceil_div(depth, *steps), 1)) : Dim(1);
    const Expr partial =
        steps ? kernel_.scratch("partial", DType::F32, block_ * right.block_columns()) : Expr();
    each_block(right, [&](const Dim& number, const Block& block) {
      if (in_place_) right.prepare(head, number, block);
      const RightOperand::Reader reader = right.open(head, number, block);
      code_.loop("part", parts, [&](const Dim& part) {
        const Dim from = part * steps.value_or(0);
        const Dim end = steps ? code_.index("end", ir::min(from + *steps, depth)) : depth;
        for_row_tiles(code_, count, shape.rows, 0, block_ + 1, [&](const RowTile& tile) {
          const Accumulators sums(simd_, tile.rows.size(), block.size(), depth.upper(), matrices.pairing);
          const auto place = [&](int row, int v) {
            return tile.rows[row] * right.block_columns() + v * simd_.width();
          };
          code_.when(less(Expr(Dim(0)), part), [&] {
            sums.resume([&](int row, int v) { return simd_.load(partial, place(row, v)); });
          });
          code_.loop("k", from, end, 1, [&](const Dim& k) {
            sums.step([&](int row) { return left.at({tile.rows[row], k}); },
                      [&](int v) { return reader.load(v, k); });
          });
          const TileValues results = sums.finish();
          code_.when(
              less(Expr(part), parts - 1), [&] { simd_.store_tile(partial, results, place); },
              [&] { sink(results, tile, block, number); });
        });
      });
    });
  }

  Strided queries(const Index& head, const Dim& first, const Dim& count, bool in_vectors) const {
    const ir::Value q = scores_.inputs[0];
    const Pairing& pairing = key_matrices_.pairing;
    if (!pairing && !in_vectors && kernel_.is_in_memory(q)) {
      const Strided all = kernel_.memory(q);
      return {code_.let("queries", offset(all.pointer, all.offset(operand_index(q, head, first, 0)))),
              {all.strides.end()[-2], all.strides.back()}};
    }
    const Dim stride = Pairing::stride(kernel_, key_matrices_.steps());
    const Expr staged = kernel_.scratch("queries", DType::F32, stride * block_);
    pairing.stage(kernel_, q, staged, count,
                  [&](const Dim& row) { return operand_index(q, head, first + row, 0); });
    return {staged, {stride, 1}};
  }

  // Memory is slower than all the arithmetic, so the keys and values of later tokens are asked for early, the
  // values in several streams. Each query asks for its share of them.
  void prefetch_tokens(const Index& head, const Dim& first, const Dim& query, const Dim& queries) const {
    constexpr int64_t kTokensAhead = 32;
    const int64_t line = kCacheLine / sizeof(float);
    const Dim share = ceil_div(Dim(simd_.width()), queries);
    code_.loop("token", share, [&](const Dim& number) {
      const Dim token = first + query * share + number;
      code_.loop("k", 0, key_matrices_.depth, line, [&](const Dim& k) {
        prefetch_element(kernel_, key_matrices_.value, key_matrices_.index(head, k, token + kTokensAhead));
      });
      const Dim spread = floor_mod(token, kStreams) * floor_div(key_matrices_.columns, kStreams) +
                         floor_div(token, kStreams);
      code_.loop("j", 0, value_matrices_.columns, line, [&](const Dim& j) {
        prefetch_element(kernel_, value_matrices_.value, value_matrices_.index(head, spread, j));
      });
    });
  }

  // A vector of keys at a time, each multiplied along its own row. A tree of additions then puts their totals
  // side by side.
  void score_by_dots(const Index& head, const Strided& left, const Dim& count) const {
    const int width = simd_.width();
    const Dim& keys = key_matrices_.columns;
    const auto score_keys = [&](const Dim& first, bool is_last) {
      Index columns;
      for (int j = 0; j < width; ++j)
        columns.push_back(is_last ? code_.index("key", ir::min(first + j, keys - 1), 0, keys.upper() - 1)
                                  : first + j);
      code_.loop("row", count, [&](const Dim& row) {
        if (!is_last) prefetch_tokens(head, first, row, count);
        const Totals totals(simd_, ir::Reduction::Sum, width, ceil_div(key_matrices_.depth, width));
        code_.loop("k", 0, key_matrices_.depth, width, [&](const Dim& k) {
          const Expr query = code_.let("query", simd_.load(left.pointer, left.offset({row, k})));
          for (int j = 0; j < width; ++j) {
            const Expr key = Pairing().along(
                kernel_, key_matrices_.value, key_matrices_.depth, k,
                [&](const Dim& position) { return key_matrices_.index(head, position, columns[j]); });
            code_.assign(totals[j], simd_.fma(query, key, totals[j]));
          }
          totals.step();
        });
        simd_.store(rows_, row * row_stride_ + first, simd_.sums_of_lanes(totals.finish()));
      });
    };
    const Dim whole = code_.index("whole", floor_div(keys, width) * width);
    code_.loop("first", 0, whole, width, [&](const Dim& first) { score_keys(first, false); });
    code_.when(less(Expr(whole), keys), [&] { score_keys(whole, true); });
  }

  void score(const Index& head, const Dim& first, const Dim& count) const {
    const bool by_dots = in_place_ && !packed_keys_.is_constant() && packed_keys_.is_transposed();
    const Strided left = queries(head, first, count, by_dots);
    if (by_dots) return score_by_dots(head, left, count);
    multiply(left, count, key_matrices_, packed_keys_, head, score_tile_,
             [&](const TileValues& sums, const RowTile& tile, const Block& /*block*/, const Dim& number) {
               simd_.store_tile(rows_, sums, [&](int row, int v) {
                 return tile.rows[row] * row_stride_ + number * packed_keys_.block_columns() +
                        v * simd_.width();
               });
             });
  }

  // Turns one row of scores into weights, in place.
  void weigh(Index index, const Dim& query, const Dim& row) const {
    index.push_back(query);
    const Expr line = code_.let("line", offset(rows_, row * row_stride_));
    for (const ir::Value value : {scores_.result(), softmax_.result()}) {
      Strided place{line, ir::Shape(value.rank(), 0)};
      place.strides.back() = 1;
      kernel_.provide(value, place);
    }
    const ir::Value weights = kernel_.anchor().inputs[0];
    const auto rows_of = [](ir::Value value) {
      return ir::Shape(value.shape().begin(), value.shape().end() - 1);
    };
    Index own = before_reshape(index, rows_of(softmax_.result()), rows_of(weights));
    for (int axis = 0; axis < std::ssize(own); ++axis)
      own[axis] = code_.index("i", own[axis], 0, softmax_.result().dim(axis).upper() - 1);
    index.emplace_back();

    // Pairs take half the room, so they overwrite only what has been read.
    Row(kernel_, softmax_.inputs[0], own, line).softmax([&](const Lanes& lanes, const Expr& value) {
      simd_.store(line, lanes.first, value);
      index.back() = lanes.first;
      if (value_matrices_.pairing) {
        const Expr halves = kir::call({DType::U16, kir::Type::Form::Pointer}, "mlpk_as_halves", {line});
        Simd(kernel_, DType::U16).store(halves, lanes.first, Pairing::halves(kernel_, weights, index, lanes));
      } else if (behind_views(weights) != softmax_.result()) {
        simd_.store(line, lanes.first, kernel_.vector(weights, index, lanes));
      }
    });
  }

  void mix(const Index& head, const Dim& first, const Dim& count) const {
    multiply({rows_, {row_stride_, 1}}, count, value_matrices_, packed_values_, head, value_tile_,
             [&](const TileValues& sums, const RowTile& tile, const Block& block, const Dim& /*number*/) {
               const auto result_index = [&](const Dim& row, const Dim& column) {
                 return extended(head, {first + tile.rows[0] + row, column});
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
  int64_t block_;
  Tile score_tile_;
  Tile value_tile_;
  bool in_place_;
  RightMatrices key_matrices_;
  RightMatrices value_matrices_;
  RightOperand packed_keys_;
  RightOperand packed_values_;
  Dim row_stride_;
  Expr rows_;
};

Schedule offer_attention(Kernel& kernel) {
  const ir::Shape& scores = kernel.call().scores->types[0].shape;
  const int64_t block = std::min(kQueries, scores.end()[-2].upper());
  const auto tile_for = [&](const ir::Node& matmul, int max_rows) {
    return choose_tile(Simd(kernel, DType::F32), block, matmul.inputs[1].dim(-1).upper(), max_rows,
                       right_of(kernel, matmul, "").pairing);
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
    .offer = offer_attention,
    .takes_tile = true};

}  // namespace mlpk::kernels
