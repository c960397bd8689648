#include "packager/kernels/tile.h"

#include <algorithm>
#include <limits>

#include "formats/base/checked.h"

namespace mlpk::kernels {
namespace {

constexpr int kMaxVectors = 8;

// Cycles for one step, on a core that starts two multiply-adds and two loads a cycle, finishes a
// multiply-add in four, and streams about 24 bytes a cycle from its second-level cache.
double step_cycles(int rows, int vectors, int vector_bytes) {
  if (rows == 0 || vectors == 0) return 0;
  const double loads = rows + vectors;
  return std::max({rows * vectors / 2.0, loads / 1.6, 4.5, vectors * vector_bytes / 24.0}) + 0.08 * loads +
         0.3;
}

}  // namespace

Tile choose_tile(const Simd& simd, const Dim& rows, int64_t columns, int max_rows, const Pairing& pairing) {
  const Settings& settings = simd.kernel().settings();
  // One register holds the broadcast element. Without a spare beside it, compilers spill in the innermost
  // loop.
  const int registers =
      (simd.has_vectors() ? settings.variant.registers : 12) - (pairing.is_emulated() ? 4 : 2);
  const int per_vector = pairing.is_emulated() ? 2 : 1;
  const int bytes = simd.width() * static_cast<int>(byte_size(simd.dtype()));
  const int64_t all_rows = std::max<int64_t>(rows.upper(), 1);
  const int64_t all_vectors = std::max<int64_t>(ceil_div(columns, simd.width()), 1);
  if (settings.tile) {
    return {static_cast<int>(std::min<int64_t>(settings.tile->rows, all_rows)),
            static_cast<int>(std::min<int64_t>(settings.tile->vectors, all_vectors))};
  }
  // Doubles are left to the compiler, which joins neighbouring columns into vectors of its own.
  if (simd.dtype() == DType::F64 && settings.variant.lanes > 1 && !simd.kernel().is_small() &&
      all_vectors >= kMaxVectors)
    return {static_cast<int>(std::min<int64_t>(
                {all_rows, max_rows, settings.variant.registers * settings.variant.lanes / 32})),
            kMaxVectors};
  Tile best{1, 1};
  double least = std::numeric_limits<double>::infinity();
  for (int v = 1; v <= std::min<int64_t>(kMaxVectors, all_vectors); ++v) {
    for (int r = 1;
         r <= std::min<int64_t>(max_rows, all_rows) && r * v + (r > 1 ? v * per_vector : 0) <= registers;
         ++r) {
      const int rest_rows = rows.is_constant() ? static_cast<int>(all_rows % r) : 0;
      const int rest_vectors = static_cast<int>(all_vectors % v);
      const auto strip = [&](int height) {
        return static_cast<double>(all_vectors - rest_vectors) / v * step_cycles(height, v, bytes) +
               step_cycles(height, rest_vectors, bytes);
      };
      double cycles = static_cast<double>(all_rows - rest_rows) / r * strip(r) + strip(rest_rows);
      if (rest_rows != 0) cycles *= 1.005;  // more code
      if (rest_vectors != 0) cycles *= 1.005;
      if (cycles < least) {
        least = cycles;
        best = {r, v};
      }
    }
  }
  return best;
}

// Rows a multiple of 4 KiB apart all fall into one set of the first-level cache, which has eight ways or so.
int max_rows_at_stride(int64_t bytes) { return bytes % 4096 == 0 ? 8 : 28; }

Accumulators::Accumulators(const Simd& simd, size_t rows, size_t vectors, int64_t depth, Pairing pairing)
    : simd_(simd),
      pairing_(std::move(pairing)),
      rows_(static_cast<int>(rows)),
      vectors_(static_cast<int>(vectors)),
      sums_(simd, ir::Reduction::Sum, rows * vectors, pairing_.has_exact_sums() ? 0 : depth,
            Totals::kProduct) {}

void Accumulators::resume(const std::function<Expr(int, int)>& sum) const {
  for (int i = 0; i < rows_ * vectors_; ++i)
    simd_.kernel().code().assign(sums_[i], sum(i / vectors_, i % vectors_));
  sums_.end_block();
}

TileValues Accumulators::finish() const {
  TileValues tile(rows_);
  int position = 0;
  for (const Expr& sum : sums_.finish()) {
    if (pairing_.has_exact_sums()) simd_.kernel().code().assign(sum, pairing_.result(sum));
    tile[position++ / vectors_].push_back(sum);
  }
  return tile;
}

void Accumulators::step(const std::function<Expr(int)>& left, const std::function<Expr(int)>& right) const {
  kir::Builder& code = simd_.kernel().code();
  std::vector<Expr> columns(vectors_);
  for (int v = 0; v < vectors_; ++v) columns[v] = code.let("b", right(v));
  for (int row = 0; row < rows_; ++row) {
    const Expr a = code.let("a", simd_.splat(left(row)));
    for (int v = 0; v < vectors_; ++v) {
      const Expr& sum = sums_[row * vectors_ + v];
      code.assign(sum, pairing_.multiply_add(simd_, a, columns[v], sum));
    }
  }
  sums_.step();
}

void for_row_tiles(kir::Builder& code, const Dim& rows, int tile_rows, const Dim& block,
                   int64_t tiles_per_block, const std::function<void(const RowTile&)>& body) {
  const auto tile_at = [&](const Dim& number, const Dim& first, int64_t height, const Dim& valid) {
    RowTile tile{number, {}, valid};
    for (int64_t row = 0; row < height; ++row) {
      tile.rows.push_back(valid == height || row == 0
                              ? first + row
                              : code.index("row", first + ir::min(row, valid - 1), 0, rows.upper() - 1));
    }
    body(tile);
  };
  const Dim whole = floor_div(rows, tile_rows);
  const Dim first_tile = block * tiles_per_block;
  const Dim tiles = code.index("tiles", ir::min(whole - first_tile, tiles_per_block));
  code.loop("t", tiles, [&](const Dim& t) {
    tile_at(t, code.index("row", (first_tile + t) * tile_rows, 0, rows.upper() - tile_rows), tile_rows,
            tile_rows);
  });
  if (floor_mod(rows, tile_rows) == 0) return;
  code.when(less(Expr(tiles), Dim(tiles_per_block)), [&] {
    if (rows.is_constant()) {
      const int64_t rest = rows.constant_term() % tile_rows;
      tile_at(tiles, rows - rest, rest, rest);
      return;
    }
    const int64_t height = ceil_div(tile_rows, 3);
    code.loop("row", code.index("rest", whole * tile_rows), rows, height, [&](const Dim& row) {
      tile_at(tiles, row, height, code.index("valid", ir::min(rows - row, height), 1, height));
    });
  });
}

void for_column_block(const Simd& simd, const Dim& columns, int vectors, const Dim& block,
                      const Simd::BlockBody& body) {
  Kernel& kernel = simd.kernel();
  const int64_t step = int64_t{vectors} * simd.width();
  if (!columns.is_constant()) {
    Block lanes;
    for (int64_t v = 0; v < vectors; ++v) {
      const Dim first = block * step + v * simd.width();
      lanes.push_back(kernel.lanes(first, ir::max(ir::min(columns - first, simd.width()), 0), columns));
    }
    body(lanes);
    return;
  }
  const int64_t rest = columns.constant_term() % step;
  kernel.code().when(
      rest == 0 ? kir::boolean(true) : less(Expr(block), floor_div(columns, step)),
      [&] { body(simd.block(block * step, step, columns)); },
      [&] { body(simd.block(columns - rest, rest, columns)); });
}

void prefetch_share(kir::Builder& code, const Expr& base, int64_t bytes, int64_t tiles, int64_t depth,
                    const Dim& tile, const Dim& step, int64_t streams) {
  const int64_t share = ceil_div(bytes, streams * tiles * depth);
  for (int64_t stream = 0; stream < streams; ++stream) {
    const Dim place = (tile * depth + step) * share + stream * bytes / streams;
    for (int64_t line = 0; line < share; line += kCacheLine)
      code.run("mlpk_prefetch", {base, place + bytes + line});
  }
}

}  // namespace mlpk::kernels
