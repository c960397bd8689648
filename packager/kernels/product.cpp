#include "packager/kernels/product.h"

#include <algorithm>
#include <bit>

#include "formats/base/checked.h"

namespace mlpk::kernels {
namespace {

// Up to this depth, a trip through the stack would be a noticeable part of a tile's time.
constexpr int64_t kShallow = 128;

// Weights up to this size are not worth an instruction in the innermost loop.
constexpr int64_t kPrefetchBytes = int64_t{48} << 10;

// Enough tiles to pay for bringing a block of the right operand into the first-level cache.
constexpr int64_t kFewTiles = 8;

Simd contraction_simd(Kernel& kernel) {
  return {kernel, kernel.anchor().types[0].dtype, Simd::Mode::Contraction};
}

int64_t right_bytes(const Product& p, int64_t columns) {
  return p.right.steps().upper() * columns * byte_size(p.right.value.dtype());
}

// The right operand is read once for each block of rows. If it stays in the cache, small blocks keep the
// left operand and the result close too. If it does not, or must be packed, blocks are as tall as fit.
int64_t tiles_per_block(const Kernel& kernel, const Product& p, const Tile& tile) {
  const int64_t cache = kernel.settings().variant.l2_bytes;
  const std::optional<ir::StoredWeights> weights = stored_weights(p.right.value);
  int64_t most = kFewTiles;
  if (p.prepare) {
    most = std::max<int64_t>(p.max_block_rows / tile.rows, 1);
  } else if (!weights || (weights->is_narrow() && !p.right.pairing) ||
             right_bytes(p, p.right.columns.upper()) > cache / 2) {
    most = std::max(kFewTiles, cache / 2 / std::max<int64_t>(p.row_bytes * tile.rows, 1));
  }
  const int64_t tiles = std::max<int64_t>(ceil_div(p.rows.upper(), tile.rows), 1);
  return p.rows.is_constant() ? ceil_div(tiles, ceil_div(tiles, most)) : std::min(most, tiles);
}

// A block of weights and the one being fetched after it must both stay in the cache, beside the left
// operand. A deeper block is taken in parts, with the sums kept in scratch in between.
int64_t depth_parts(const Kernel& kernel, const Product& p, int64_t block_columns) {
  const int64_t wanted = ceil_div(right_bytes(p, block_columns), kernel.settings().variant.l2_bytes / 4);
  if (wanted <= 1 || wanted > kMostParts) return 1;
  for (int64_t parts = wanted; parts <= 4 * wanted; ++parts) {
    if (p.most_parts % parts == 0) return parts;
  }
  return p.most_parts < wanted ? p.most_parts : 1;
}

class Multiplier {
 public:
  Multiplier(Kernel& kernel, const Product& product)
      : kernel_(kernel),
        code_(kernel.code()),
        p_(product),
        depth_(p_.right.steps().upper()),
        simd_(contraction_simd(kernel)),
        tile_(kernel.schedule().tile),
        right_(simd_, p_.right, tile_.vectors,
               p_.rows.upper() <= tile_.rows ? RightOperand::Use::Once : RightOperand::Use::ByBlock),
        block_rows_(kernel.schedule().block_rows),
        tiles_per_block_(block_rows_ / tile_.rows),
        parts_(kernel.schedule().depth_parts) {
    if (parts_ > 1) partial_ = kernel.scratch("partial", simd_.dtype(), block_rows_ * right_.block_columns());
  }

  void write() const {
    ir::Shape tasks = p_.batches;
    tasks.push_back(ceil_div(p_.rows, block_rows_));
    tasks.push_back(p_.prepare ? 1 : right_.blocks());
    const Dim work = kernel_.anchor().types[0].size() * p_.right.depth * 2;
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
  void multiply_block(const Index& batch, const Dim& row_block, const Dim& number) const {
    right_.at_block(number, [&](const Block& block) {
      right_.prepare(batch, number, block);
      const RightOperand::Reader reader = right_.open(batch, number, block);
      code_.loop("part", parts_, [&](const Dim& part) {
        for_row_tiles(code_, p_.rows, tile_.rows, row_block, tiles_per_block_, [&](const RowTile& tile) {
          multiply_tile({batch, tile.rows, row_block * block_rows_, part, parts_}, tile, block, reader);
        });
      });
    });
  }

  void multiply_tile(const Product::Walk& walk, const RowTile& tile, const Block& block,
                     const RightOperand::Reader& reader) const {
    const Accumulators sums(simd_, tile.rows.size(), block.size(), depth_, p_.right.pairing);
    const auto partial_position = [&](int row, int v) {
      return (tile.rows[row] - walk.origin) * right_.block_columns() + v * simd_.width();
    };
    code_.when(less(Expr(Dim(0)), walk.part), [&] {
      sums.resume([&](int row, int v) { return simd_.load(partial_, partial_position(row, v)); });
    });
    const auto prefetch = prefetcher(reader, tile, walk.part);
    p_.walk(walk, [&](const Dim& from, const Dim& count, const auto& left) {
      const auto step = [&](const Dim& k) {
        sums.step([&](int row) { return left(row, k); }, [&](int v) { return reader.load(v, from + k); });
      };
      const int64_t together = floor_mod(from, right_.steps_together()) == 0 ? right_.steps_together() : 1;
      const Dim whole = floor_div(count, together);
      code_.loop("k", whole, [&](const Dim& k) {
        prefetch(floor_div(from - walk.part * (depth_ / parts_), together) + k, together);
        for (int64_t i = 0; i < together; ++i) step(k * together + i);
      });
      code_.loop("k", whole * together, count, 1, step);
    });
    const auto result_index = [&](const Dim& row, const Dim& column) {
      return p_.result_index(walk.batch, tile.rows[0] + row, column);
    };
    const TileValues results = sums.finish();
    code_.when(
        less(Expr(walk.part), Dim(parts_ - 1)),
        [&] { simd_.store_tile(partial_, results, partial_position); },
        [&] {
          simd_.finish(results, tile.valid, block, result_index,
                       depth_ <= kShallow ? Simd::Epilogue::Unrolled : Simd::Epilogue::Looped);
        });
  }

  int64_t typical_tiles() const {
    return p_.rows.is_constant() ? tiles_per_block_ : std::min(tiles_per_block_, kFewTiles);
  }

  // The first of the weights that the tile fetches ahead, in bytes from the block's start. Tiles take turns
  // at the panels of the next part, which after the last part is the first of the next block.
  Dim upcoming(const RowTile& tile, const Dim& part, int64_t turn) const {
    const int64_t row_bytes = panel_row_bytes();
    const int64_t part_bytes = depth_ / parts_ * row_bytes;
    const Dim wraps = floor_div(part + 1, parts_);
    const Dim next = (part + 1 - wraps * parts_) * part_bytes + wraps * (panels() * depth_ * row_bytes);
    const Dim number = tile.number + turn * typical_tiles();
    return code_.index("ahead", next + floor_mod(number, panels()) * (depth_ * row_bytes) +
                                    floor_div(number, panels()) * (part_bytes / sharers()));
  }

  int64_t panels() const { return ceil_div(right_.block_columns(), kernel_.settings().target.panel); }
  int64_t panel_row_bytes() const {
    return kernel_.settings().target.panel * byte_size(p_.right.value.dtype());
  }
  int64_t sharers() const {
    return static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(typical_tiles() / panels(), 1, 16)));
  }

  // Gives the code that fetches a share of the next weights in each round of a part.
  using Prefetch = std::function<void(const Dim& round, int64_t steps_in_round)>;
  Prefetch prefetcher(const RightOperand::Reader& reader, const RowTile& tile, const Dim& part) const {
    const bool is_plain =
        right_.is_constant() && right_.block_bytes() == right_bytes(p_, right_.block_columns());
    if (!right_.is_constant() || right_.block_bytes() * right_.blocks().upper() <= kPrefetchBytes ||
        (is_plain ? typical_tiles() == 1 : parts_ > 1 || kernel_.is_small()))
      return [](const Dim&, int64_t) {};
    if (parts_ == 1) {
      return [&](const Dim& round, int64_t steps) {
        const int64_t rounds = std::max<int64_t>(depth_ / steps, 1);
        const int64_t half_lines = 2 * right_.block_bytes() / rounds / kCacheLine;
        prefetch_share(code_, reader.start, right_.block_bytes(), typical_tiles(), rounds, tile.number, round,
                       typical_tiles() == 1 ? std::clamp<int64_t>(half_lines, 1, kStreams) : 1);
      };
    }
    std::vector<Dim> starts;
    for (int64_t turn = 0; turn * typical_tiles() < panels(); ++turn)
      starts.push_back(upcoming(tile, part, turn));
    return [&, starts](const Dim& step, int64_t /*steps*/) {
      for (const Dim& start : starts)
        code_.run("mlpk_prefetch", {reader.start, start + step * (panel_row_bytes() / sharers())});
    };
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const Product& p_;
  int64_t depth_;
  Simd simd_;
  Tile tile_;
  RightOperand right_;
  int64_t block_rows_;
  int64_t tiles_per_block_;
  int64_t parts_;
  Expr partial_;
};

}  // namespace

Schedule schedule_product(Kernel& kernel, const Product& product) {
  const Simd simd = contraction_simd(kernel);
  Schedule s{.tile = choose_tile(simd, product.rows, product.right.columns.upper(), product.max_tile_rows,
                                 product.right.pairing)};
  s.block_rows = tiles_per_block(kernel, product, s.tile) * s.tile.rows;
  if (!stored_weights(product.right.value)) return s;
  s.weights = kInPanels;
  if (s.block_rows > s.tile.rows)
    s.depth_parts = depth_parts(kernel, product, int64_t{s.tile.vectors} * simd.width());
  return s;
}

void multiply(Kernel& kernel, const Product& product) { Multiplier(kernel, product).write(); }

}  // namespace mlpk::kernels
