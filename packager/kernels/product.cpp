#include "packager/kernels/product.h"

#include <algorithm>

#include "packager/kernels/arithmetic.h"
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
        simd_(kernel, kernel.anchor().types[0].dtype, true, true),
        tile_(choose_tile(simd_, p_.rows, p_.depth.upper(), p_.columns.upper(), p_.max_tile_rows)),
        block_columns_(int64_t{tile_.vectors} * simd_.width()),
        constant_(p_.right.as<ir::Constant>()),
        right_bytes_(p_.depth.upper() * p_.columns.upper() * byte_size(p_.right.dtype())),
        tiles_per_block_(tiles_per_block()) {
    if (constant_ != nullptr) {
      right_ = kernel.constant("panels", [&] { return pack_panels(constant_->value, p_.matrices, panel()); });
    } else {
      right_ = kernel.scratch("packed", simd_.dtype(), (p_.depth + simd_.width()) * block_columns_);
    }
  }

  void write() const {
    const int64_t block_rows = tiles_per_block_ * tile_.rows;
    const Dim column_blocks = ceil_div(p_.columns, block_columns_);
    ir::Shape tasks = p_.batches;
    tasks.push_back(ceil_div(p_.rows, block_rows));
    tasks.push_back(p_.prepare ? 1 : column_blocks);
    const Dim work = ir::product(p_.batches) * p_.rows * p_.columns * p_.depth * 2;
    kernel_.tasks(tasks, work, [&](const Index& task) {
      const Index batch(task.begin(), task.end() - 2);
      const Dim& row_block = task[batch.size()];
      if (!p_.prepare) {
        block(batch, row_block, task.back());
        return;
      }
      p_.prepare(batch, row_block * block_rows, std::min(block_rows, p_.rows.upper()));
      code_.loop("block", column_blocks,
                 [&](const Dim& column_block) { block(batch, row_block, column_block); });
    });
  }

 private:
  int panel() const { return kernel_.settings().target.panel; }

  // The right operand is read once for each block of rows. If it stays in the cache, small blocks keep the
  // left operand and the result close too. If it does not, or must be packed, blocks are as tall as fit.
  int64_t tiles_per_block() const {
    const int64_t cache = kernel_.settings().target.l2_bytes;
    int64_t most = kFewTiles;
    if (p_.prepare) {
      most = std::max<int64_t>(p_.max_block_rows / tile_.rows, 1);
    } else if (constant_ == nullptr || right_bytes_ > cache / 2) {
      most = std::max(kFewTiles, cache / 2 / std::max<int64_t>(p_.row_bytes * tile_.rows, 1));
    }
    const int64_t tiles = std::max<int64_t>(ceil_div(p_.rows.upper(), tile_.rows), 1);
    return p_.rows.is_constant() ? ceil_div(tiles, ceil_div(tiles, most)) : std::min(most, tiles);
  }

  Expr read_right(const Index& batch, const Dim& step, const Lanes& lanes) const {
    return simd_.read(p_.right, p_.right_index(batch, step, lanes.first), lanes);
  }

  bool reads_along_depth(const Index& batch) const {
    return simd_.dtype() == DType::F32 && simd_.width() > 1 && 2 * p_.depth.upper() >= simd_.width() &&
           !simd_.is_regular(p_.columns, [&](const Lanes& lanes) { read_right(batch, 0, lanes); }) &&
           simd_.is_regular(p_.depth, [&](const Lanes& lanes) {
             simd_.read(p_.right, p_.right_index(batch, lanes.first, 0), lanes);
           });
  }

  // Copies a block of a right operand that is not constant into scratch, as [depth][block's columns].
  void pack(const Index& batch, const Dim& first, const Block& block) const {
    if (reads_along_depth(batch)) {
      pack_transposed(batch, first, std::ssize(block));
      return;
    }
    code_.loop("k", p_.depth, [&](const Dim& k) {
      for (int64_t v = 0; v < std::ssize(block); ++v) {
        const Lanes& lanes = block[v];
        const Dim position = k * block_columns_ + v * simd_.width();
        const bool integers = simd_.dtype() != DType::F32;
        if (integers || lanes.count.lower() == 0) simd_.store(right_, position, simd_.number(0));
        if (!integers) {
          code_.when(less(Expr(Dim(0)), lanes.count),
                     [&] { simd_.store(right_, position, read_right(batch, k, lanes)); });
          continue;
        }
        code_.loop("j", lanes.count, [&](const Dim& j) {
          code_.assign(
              right_[position + j],
              convert(kernel_.element(p_.right, p_.right_index(batch, k, lanes.first + j)), simd_.dtype()));
        });
      }
    });
  }

  void pack_transposed(const Index& batch, const Dim& first, int64_t vectors) const {
    const int width = simd_.width();
    code_.loop("j", 0, vectors * width, width, [&](const Dim& j) {
      code_.loop("k", 0, p_.depth, width, [&](const Dim& k) {
        const Lanes steps = kernel_.lanes(
            k, floor_mod(p_.depth, width) == 0 ? Dim(width) : ir::min(p_.depth - k, width), p_.depth);
        std::vector<Expr> square;
        for (int lane = 0; lane < width; ++lane) {
          const Dim column =
              code_.index("column", ir::min(first + j + lane, p_.columns - 1), 0, p_.columns.upper() - 1);
          square.push_back(simd_.read(p_.right, p_.right_index(batch, steps.first, column), steps));
        }
        square = simd_.transpose(std::move(square));
        for (int lane = 0; lane < width; ++lane)
          simd_.store(right_, (k + lane) * block_columns_ + j, square[lane]);
      });
    });
  }

  // One pointer for each vector of the block, and the distance between their steps.
  std::pair<std::vector<Expr>, int64_t> right_columns(const Index& batch, const Dim& first,
                                                      const Block& block) const {
    std::vector<Expr> pointers;
    for (int64_t v = 0; v < std::ssize(block); ++v) {
      Dim position = v * simd_.width();
      if (constant_ != nullptr) {
        position = p_.matrix_of(batch) * (p_.depth * round_up(p_.matrices.columns, panel())) +
                   panel_position(first + position, p_.depth, panel());
      }
      pointers.push_back(code_.let("right", offset(right_, position)));
    }
    return {pointers, constant_ != nullptr ? panel() : block_columns_};
  }

  void block(const Index& batch, const Dim& row_block, const Dim& column_block) const {
    for_column_block(simd_, p_.columns, tile_.vectors, column_block, [&](const Block& block) {
      const Dim first = column_block * block_columns_;
      // One tile reads each element once, so a copy would gain nothing.
      const bool in_place =
          constant_ == nullptr && simd_.dtype() == DType::F32 && p_.rows.upper() <= tile_.rows &&
          simd_.is_regular(p_.columns, [&](const Lanes& lanes) { read_right(batch, 0, lanes); }) &&
          p_.columns.is_constant();
      if (constant_ == nullptr && !in_place) pack(batch, first, block);
      const auto [pointers, stride] = right_columns(batch, first, block);
      const int64_t tiles = std::min(tiles_per_block_, p_.rows.is_constant() ? tiles_per_block_ : kFewTiles);
      const bool prefetches = constant_ != nullptr && right_bytes_ > kPrefetchBytes && tiles > 1;

      for_row_tiles(code_, p_.rows, tile_.rows, row_block, tiles_per_block_,
                    [&, &pointers = pointers, stride = stride](const RowTile& tile) {
                      const Accumulators sums(simd_, static_cast<int>(tile.rows.size()),
                                              static_cast<int>(block.size()));
                      p_.walk(batch, tile.rows, row_block * (tiles_per_block_ * tile_.rows),
                              [&](const Dim& from, const Dim& count, const auto& left) {
                                code_.loop("k", count, [&](const Dim& k) {
                                  const int64_t depth = p_.depth.upper();
                                  if (prefetches)
                                    prefetch_share(code_, pointers[0],
                                                   depth * block_columns_ * byte_size(right_.dtype()), tiles,
                                                   depth, tile.number, from + k);
                                  sums.step([&](int row) { return left(row, k); },
                                            [&](int v) {
                                              return in_place ? read_right(batch, from + k, block[v])
                                                              : simd_.load(pointers[v], (from + k) * stride);
                                            });
                                });
                              });
                      simd_.finish(
                          sums.values(), tile.valid, block,
                          [&](const Dim& row, const Dim& column) {
                            return p_.result_index(batch, tile.rows[0] + row, column);
                          },
                          p_.depth.upper() <= kShallow);
                    });
    });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const Product& p_;
  Simd simd_;
  Tile tile_;
  int64_t block_columns_;
  const ir::Constant* constant_;
  int64_t right_bytes_;
  int64_t tiles_per_block_;
  Expr right_;
};

}  // namespace

void multiply(Kernel& kernel, const Product& product) { Multiplier(kernel, product).write(); }

}  // namespace mlpk::kernels
