// The register tile at the heart of every contraction.
//
// A tile of results, some rows by some vectors, stays in registers along the whole depth. Each step loads
// one vector of the right operand for each column of the tile, broadcasts one element of the left operand
// for each row, and does rows x vectors multiply-adds.
#pragma once

#include <functional>
#include <vector>

#include "packager/kernels/pairs.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {

inline constexpr int64_t kCacheLine = 64;

// The tile that covers rows x columns in the fewest estimated cycles, or as much of Settings::tile as
// there are rows and columns for.
Tile choose_tile(const Simd& simd, const Dim& rows, int64_t columns, int max_rows,
                 const Pairing& pairing = {});

// The tallest tile whose rows each need an address register of their own.
constexpr int kMaxScatteredRows = 8;

// The tallest tile whose rows are this many bytes apart.
int max_rows_at_stride(int64_t bytes);

// `rows` holds each of the tile's rows. Only the first `valid` differ; the rest repeat the last of those.
struct RowTile {
  Dim number;  // among the tiles of its block
  std::vector<Dim> rows;
  Dim valid;
};

// Of a depth that is taken in parts. Each part rounds the whole sum once more.
inline constexpr int64_t kMostParts = 64;

class Accumulators {
 public:
  Accumulators(const Simd& simd, size_t rows, size_t vectors, int64_t depth, Pairing pairing = {});

  // Goes on from sums that an earlier part of the depth has left.
  void resume(const std::function<Expr(int row, int vector)>& sum) const;

  // One step along the depth: `left` gives a row's scalar, and `right` a column's vector.
  void step(const std::function<Expr(int row)>& left, const std::function<Expr(int vector)>& right) const;

  // Ends the sums, and gives them by row and vector.
  TileValues finish() const;

 private:
  const Simd& simd_;
  Pairing pairing_;
  int rows_;
  int vectors_;
  Totals sums_;  // row by row
};

// Covers one block of `tiles_per_block` tiles. The block that holds the last rows also has the remainder.
void for_row_tiles(kir::Builder& code, const Dim& rows, int tile_rows, const Dim& block,
                   int64_t tiles_per_block, const std::function<void(const RowTile&)>& body);

// Runs `body` for one block of `vectors` vectors. With a symbolic count of columns, any can be empty.
void for_column_block(const Simd& simd, const Dim& columns, int vectors, const Dim& block,
                      const Simd::BlockBody& body);

// Memory delivers half as much again to a core that reads at this many places at once.
inline constexpr int64_t kStreams = 4;

// Spreads the fetching of the `bytes` after `base` over the steps of some tiles, so that weights that come
// from far away arrive while the block before them is in use.
void prefetch_share(kir::Builder& code, const Expr& base, int64_t bytes, int64_t tiles, int64_t depth,
                    const Dim& tile, const Dim& step, int64_t streams = 1);

}  // namespace mlpk::kernels
