// Products of bytes that have a scale for each short run of the depth, by weights of 2, 4 or 8 bits.
//
// Within a run both scales are constant, so its products are summed as integers and scaled once:
//
//   result += (sum(x * w) - zero * sum(x)) * scale of x * scale of w
//
// A task stages its rows as one record for each run: the bytes, their scale, and their sum. A single row then
// streams through the weights once, panel after panel, at the speed of memory.
#include <algorithm>
#include <cmath>

#include "formats/base/checked.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/byte_tile.h"
#include "packager/kernels/expression.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/integer_vectors.h"
#include "packager/kernels/right_operand.h"

namespace mlpk::kernels {
namespace {

// How far ahead a single row fetches its weights.
constexpr int64_t kAheadBytes = 4096;

static_assert(ir::kLongestRun <= kMostSmallWords * kWord);

ByteProducts products_for(const target::Variant& variant, int bits) {
  const ByteProducts products = byte_products(variant);
  if (products == ByteProducts::UnsignedLeft) return ByteProducts::UnsignedWeights;
  return products == ByteProducts::Halves && bits < 8 && contains(variant.features, "avx2")
             ? ByteProducts::SmallWeights
             : products;
}

Dim rows_of(const Kernel& kernel) {
  const ir::Shape& shape = kernel.anchor().types[0].shape;
  return ir::product(std::span(shape).first(shape.size() - 1));
}

Cost cost(Kernel& kernel) {
  const bool fits = kernel.call().softmax == nullptr && only_for<ir::MatMul>(kernel) &&
                    operands_of(kernel, kernel.anchor()) == ir::Operands::Blocks;
  return fits ? Cost(1) : std::nullopt;
}

// Half the registers hold the sums of a run, and the other half the results so far.
Schedule offer_block_matmul(Kernel& kernel) {
  constexpr int64_t kMostRows = 192;
  const target::Variant& variant = kernel.settings().variant;
  const int64_t rows = std::max<int64_t>(rows_of(kernel).upper(), 1);
  const int panel = kernel.settings().target.panel / kernel.width();
  Tile tile{variant.registers > 16 ? 6 : 3, 2};
  if (rows == 1) tile = {1, panel};
  tile = kernel.settings().tile.value_or(tile);
  tile.rows = static_cast<int>(std::min<int64_t>(tile.rows, rows));
  const int64_t fitting = variant.l2_bytes / 3 / kernel.anchor().inputs[0].dim(-1).upper();
  return {.weights = kInPanels,
          .tile = tile,
          .block_rows = round_up(std::min({std::max<int64_t>(fitting, 1), kMostRows, rows}), tile.rows)};
}

class BlockProduct {
 public:
  explicit BlockProduct(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        simd_(kernel, DType::F32),
        x_(kernel.anchor().inputs[0]),
        right_(right_matrices(kernel.anchor(), "panels", {})),
        weights_(stored_weights(right_.value).value()),
        panels_(kernel, weights_, right_.layout, right_.name),
        bits_(info(weights_.stored.dtype()).bits),
        products_(products_for(kernel.settings().variant, bits_)),
        tile_(kernel.schedule().tile),
        block_rows_(kernel.schedule().block_rows),
        runs_(x_.input(1).dim(-1).upper()),
        run_(right_.depth.upper() / runs_),
        record_(run_ * staged_bytes(products_) / kWord + 2),
        are_unsigned_(bits_ < 8 || products_ == ByteProducts::UnsignedWeights),
        shift_((are_unsigned_ ? int64_t{1} << (bits_ - 1) : 0) - middle_of(weights_.stored.dtype())),
        staged_(kernel.scratch("records", DType::I32, block_rows_ * runs_ * record_)) {
    const std::optional<double> zero = weights_.zero ? uniform_constant(weights_.zero) : 0;
    if (zero && std::fabs(*zero) <= UINT8_MAX && *zero == std::round(*zero))
      zero_ = static_cast<int64_t>(*zero) + shift_;
  }

  void write() const {
    const Dim rows = rows_of(kernel_);
    const int64_t columns = int64_t{tile_.vectors} * simd_.width();
    const Expr current = code_.variable("staged_rows", Dim(-1));
    const ir::Shape tasks = {ceil_div(rows, block_rows_), ceil_div(right_.columns, columns)};
    kernel_.tasks(tasks, rows * right_.columns * right_.depth * 2, [&](const Index& task) {
      const Dim origin = task[0] * block_rows_;
      code_.when(negation(equal(current, task[0])), [&] {
        code_.assign(current, task[0]);
        code_.loop("row", code_.index("rows", ir::min(rows - origin, block_rows_)),
                   [&](const Dim& row) { stage(origin + row, row); });
      });
      for_column_block(simd_, right_.columns, tile_.vectors, task[1], [&](const Block& block) {
        std::vector<Panels::Columns> opened;
        for (int64_t v = 0; v < std::ssize(block); ++v)
          opened.push_back(panels_.open(0, task[1] * columns + v * simd_.width()));
        for_row_tiles(code_, rows, tile_.rows, task[0], block_rows_ / tile_.rows, [&](const RowTile& tile) {
          simd_.finish(
              multiply(tile, origin, opened), tile.valid, block,
              [&](const Dim& row, const Dim& column) { return index_of(tile.rows[0] + row, column); },
              Simd::Epilogue::Looped);
        });
      });
    });
  }

 private:
  Index index_of(const Dim& row, const Dim& column) const {
    return extended(unflatten(row, std::span(x_.shape()).first(x_.rank() - 1)), {column});
  }

  void stage(const Dim& row, const Dim& place) const {
    const Simd integers(kernel_, DType::I32);
    const DType element = staged_bytes(products_) == 1 ? DType::I8 : DType::I16;
    code_.loop("run", runs_, [&](const Dim& run) {
      const Expr record = code_.let("record", offset(staged_, (place * runs_ + run) * record_));
      Expr sum = integers.number(0);
      for (int64_t k = 0; k < run_; k += simd_.width()) {
        const Lanes lanes = kernel_.lanes(run * run_ + k, simd_.width(), right_.depth);
        const Expr bytes = integers.read(x_.input(0), index_of(row, lanes.first), lanes);
        Simd(kernel_, element).store(kir::cast({element, kir::Type::Form::Pointer}, record), k, bytes);
        sum = code_.let("sum", sum + bytes);
      }
      const Expr scale =
          convert(kernel_.element(x_.input(1), stretched(index_of(row, run), x_.input(1))), DType::F32);
      const Expr total = integers.first_lane(integers.across_lanes(ir::Reduction::Sum, sum));
      code_.assign(record[Dim(record_ - 2)], reinterpret(scale, DType::I32));
      code_.assign(record[Dim(record_ - 1)],
                   zero_ ? total * word(-*zero_)
                         : reinterpret(convert(kir::unary("-", total), DType::F32), DType::I32));
    });
  }

  // The fields of one word of the left operand's steps, as bytes.
  Expr bytes_of(const Panels::Columns& columns, const Dim& first_row, int64_t number) const {
    const int64_t fields = 8 / bits_;
    const Expr stored = panels_.row(columns, first_row + number / fields);
    if (!are_unsigned_) return stored;
    uint32_t signs = 0;
    for (int bit = bits_ - 1; bit < 32; bit += bits_) signs |= 1U << bit;
    const Expr raised = kir::binary("^", stored, splat(word(static_cast<int32_t>(signs))));
    return fields == 1 ? raised : words("mlpk_qfields", {raised, word(number % fields * bits_), word(bits_)});
  }

  void prefetch(const RowTile& tile, const std::vector<Panels::Columns>& columns, const Dim& run) const {
    constexpr int64_t kTypicalTiles = 8;
    const int64_t panels = ceil_div(int64_t{tile_.vectors} * simd_.width(), kernel_.settings().target.panel);
    const int64_t bytes = panels * panels_.panel_bytes();
    const int64_t tiles = std::min(block_rows_ / tile_.rows, kTypicalTiles);
    const Expr ahead =
        offset(columns[0].elements, Dim(tiles > 1 ? 0 : std::max<int64_t>(kAheadBytes - bytes, 0) / kWord));
    prefetch_share(code_, ahead, bytes, tiles, runs_, tile.number, run);
  }

  TileValues multiply(const RowTile& tile, const Dim& origin,
                      const std::vector<Panels::Columns>& columns) const {
    TileValues results(tile.rows.size(), std::vector<Expr>(columns.size()));
    for (std::vector<Expr>& row : results) {
      for (Expr& result : row) result = code_.variable("result", simd_.number(0));
    }
    const auto rows = mapped<Expr>(tile.rows, [&](const Dim& row) {
      return code_.let("left", offset(staged_, (row - origin) * runs_ * record_));
    });
    code_.loop("run", runs_, [&](const Dim& run) {
      const auto field = [&](size_t row, int64_t from_end) {
        return words("mlpk_qbroadcast", {offset(rows[row], (run + 1) * record_ - from_end)});
      };
      const Dim first_row = run * (run_ / panels_.steps_in_row());
      prefetch(tile, columns, run);
      TileValues sums;
      for (size_t row = 0; row < rows.size(); ++row)
        sums.emplace_back(columns.size(),
                          zero_.value_or(0) != 0 ? code_.let("start", field(row, 1)) : splat(word(0)));
      const ByteTile bytes(kernel_, products_, sums);
      for (int64_t number = 0; number < run_ / kWord; number += 2) {
        bytes.step(
            2,
            [&](int row) {
              return kir::cast({DType::U8, kir::Type::Form::ConstPointer},
                               offset(rows[row], run * record_ + number * staged_bytes(products_)));
            },
            [&](int v, int next) { return bytes_of(columns[v], first_row, number + next); });
      }
      sums = bytes.finish();
      for (size_t v = 0; v < columns.size(); ++v) {
        const Expr scales = code_.let("scales", panels_.scales(columns[v], first_row));
        const Expr zeros = code_.let(
            "zeros", panels_.zeros(columns[v], first_row) + simd_.number(static_cast<double>(shift_)));
        for (size_t row = 0; row < rows.size(); ++row) {
          Expr sum = convert(sums[row][v], DType::F32);
          if (!zero_) sum = simd_.fma(zeros, retyped(field(row, 1), DType::F32), sum);
          code_.assign(results[row][v],
                       simd_.fma(sum * scales, retyped(field(row, 2), DType::F32), results[row][v]));
        }
      }
    });
    return results;
  }

  Kernel& kernel_;
  kir::Builder& code_;
  Simd simd_;
  ir::Value x_;
  RightMatrices right_;
  ir::StoredWeights weights_;
  Panels panels_;
  int bits_;
  ByteProducts products_;
  Tile tile_;
  int64_t block_rows_;
  int64_t runs_;
  int64_t run_;        // steps
  int64_t record_;     // words: the bytes, their scale, and minus their sum times zero_ or else as a float
  bool are_unsigned_;  // the weights, as they are multiplied
  int64_t shift_;      // what that adds to each, and so to their zero point
  std::optional<int64_t> zero_;  // with the shift, if it is one whole number for all
  Expr staged_;
};

}  // namespace

const Generator kBlockMatMul = {.algorithm = "block_matmul",
                                .family = "qmatmul",
                                .cost = cost,
                                .write = [](Kernel& kernel) { BlockProduct(kernel).write(); },
                                .offer = offer_block_matmul,
                                .takes_tile = true};

}  // namespace mlpk::kernels
