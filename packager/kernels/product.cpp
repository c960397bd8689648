#include "packager/kernels/product.h"

#include <algorithm>

#include "packager/support/checked.h"

namespace mlpk::kernels {
namespace {

// Up to this depth, a trip through the stack would be a noticeable part of a tile's time.
constexpr int64_t kShallow = 128;

// Weights up to this size are not worth an instruction in the innermost loop.
constexpr int64_t kPrefetchBytes = int64_t{48} << 10;

// Enough tiles to pay for bringing a block of the right operand into the first-level cache.
constexpr int64_t kFewTiles = 8;

class Multiplier {
 public:
  Multiplier(Kernel& kernel, const Product& product)
      : kernel_(kernel),
        code_(kernel.code()),
        p_(product),
        depth_(p_.right.depth.upper()),
        simd_(kernel, kernel.anchor().types[0].dtype, true, true),
        tile_(choose_tile(simd_, p_.rows, depth_, p_.right.columns.upper(), p_.max_tile_rows)),
        right_(simd_, p_.right, tile_.vectors,
               p_.rows.upper() <= tile_.rows ? RightOperand::Use::Once : RightOperand::Use::ByBlock),
        right_bytes_(depth_ * p_.right.columns.upper() * byte_size(p_.right.value.dtype())),
        tiles_per_block_(tiles_per_block()),
        block_rows_(tiles_per_block_ * tile_.rows) {}

  void write() const {
    ir::Shape tasks = p_.batches;
    tasks.push_back(ceil_div(p_.rows, block_rows_));
    tasks.push_back(p_.prepare ? 1 : right_.blocks());
    const Dim work = ir::product(p_.batches) * p_.rows * p_.right.columns * p_.right.depth * 2;
    kernel_.tasks(tasks, work, [&](const Index& task) {
      const Index batch(task.begin(), task.end() - 2);
      const Dim& row_block = task[batch.size()];
      if (!p_.prepare) {
        multiply_block(batch, row_block, task.back());
        return;
      }
      p_.prepare(batch, row_block * block_rows_, std::min(block_rows_, p_.rows.upper()));
      code_.loop("block", right_.blocks(),
                 [&](const Dim& number) { multiply_block(batch, row_block, number); });
    });
  }

 private:
  // The right operand is read once for each block of rows. If it stays in the cache, small blocks keep the
  // left operand and the result close too. If it does not, or must be packed, blocks are as tall as fit.
  int64_t tiles_per_block() const {
    const int64_t cache = kernel_.settings().target.l2_bytes;
    int64_t most = kFewTiles;
    if (p_.prepare) {
      most = std::max<int64_t>(p_.max_block_rows / tile_.rows, 1);
    } else if (!right_.is_constant() || right_bytes_ > cache / 2) {
      most = std::max(kFewTiles, cache / 2 / std::max<int64_t>(p_.row_bytes * tile_.rows, 1));
    }
    const int64_t tiles = std::max<int64_t>(ceil_div(p_.rows.upper(), tile_.rows), 1);
    return p_.rows.is_constant() ? ceil_div(tiles, ceil_div(tiles, most)) : std::min(most, tiles);
  }

  void multiply_block(const Index& batch, const Dim& row_block, const Dim& number) const {
    right_.at_block(number, [&](const Block& block) {
      right_.prepare(batch, number, block);
      const RightOperand::Reader reader = right_.open(batch, number, block);
      for_row_tiles(code_, p_.rows, tile_.rows, row_block, tiles_per_block_, [&](const RowTile& tile) {
        const Accumulators sums(simd_, tile, block);
        const auto sweep = [&](const Dim& from, const Dim& count, const auto& left) {
          code_.loop("k", count, [&](const Dim& k) {
            prefetch(reader, tile, from + k);
            sums.step([&](int row) { return left(row, k); }, [&](int v) { return reader.load(v, from + k); });
          });
        };
        p_.walk(batch, tile.rows, row_block * block_rows_, sweep);
        const auto result_index = [&](const Dim& row, const Dim& column) {
          return p_.result_index(batch, tile.rows[0] + row, column);
        };
        simd_.finish(sums.values(), tile.valid, block, result_index, depth_ <= kShallow);
      });
    });
  }

  void prefetch(const RightOperand::Reader& reader, const RowTile& tile, const Dim& step) const {
    const int64_t tiles = p_.rows.is_constant() ? tiles_per_block_ : std::min(tiles_per_block_, kFewTiles);
    if (!right_.is_constant() || right_bytes_ <= kPrefetchBytes || tiles == 1) return;
    const int64_t bytes = depth_ * right_.block_columns() * byte_size(reader.start.dtype());
    prefetch_share(code_, reader.start, bytes, tiles, depth_, tile.number, step);
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const Product& p_;
  int64_t depth_;
  Simd simd_;
  Tile tile_;
  RightOperand right_;
  int64_t right_bytes_;
  int64_t tiles_per_block_;
  int64_t block_rows_;
};

}  // namespace

void multiply(Kernel& kernel, const Product& product) { Multiplier(kernel, product).write(); }

}  // namespace mlpk::kernels
