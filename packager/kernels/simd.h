// Vectors where the element type has them, and scalars as vectors of one lane where it does not, so that
// one generator serves every type.
#pragma once

#include <functional>
#include <vector>

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// Neighbouring vectors along one axis. Only the last can be partly filled.
using Block = std::vector<Lanes>;

// By row and vector.
using TileValues = std::vector<std::vector<Expr>>;

class Simd {
 public:
  // Which types have vectors.
  enum class Mode : uint8_t {
    Scalar,       // none
    Any,          // f32, and the others of up to 32 bits where the kernel has vectors of them
    Contraction,  // i32 on a small processor too, where only splat(), load(), fma() and finish() are used
  };
  Simd(Kernel& kernel, DType dtype, Mode mode = Mode::Any);

  Kernel& kernel() const { return kernel_; }
  DType dtype() const { return dtype_; }
  int width() const { return width_; }
  bool has_vectors() const { return vectors_; }

  Expr splat(const Expr& scalar) const;  // converted to the type
  Expr number(double value) const { return splat(kir::number(dtype_, value)); }
  // The first `count` lanes, or else all. What is loaded is converted to the type.
  Expr load(const Expr& pointer, const Dim& position, const std::optional<Dim>& count = {}) const;
  void store(const Expr& pointer, const Dim& position, const Expr& value,
             const std::optional<Dim>& count = {}) const;
  void store_tile(const Expr& pointer, const TileValues& tile,
                  const std::function<Dim(int row, int vector)>& position) const;
  Expr fma(const Expr& a, const Expr& b, const Expr& c) const;
  Expr read(ir::Value value, const Index& index, const Lanes& lanes) const;

  // `value` in the lanes that count, and `otherwise` in the rest.
  Expr masked(const Lanes& lanes, const Expr& value, const Expr& otherwise) const;

  Expr across_lanes(ir::Reduction reduction, Expr value) const;  // the combination of all, in every lane
  Expr first_lane(const Expr& value) const;
  // Lane j of vector i becomes lane i of vector j. Takes width() vectors.
  std::vector<Expr> transpose(std::vector<Expr> square) const;

  // Lane i is the sum of the lanes of vector i. Takes width() vectors.
  Expr sums_of_lanes(std::vector<Expr> square) const;

  // Covers [0, extent), or `count` positions from `first`, with blocks of at most `vectors` vectors.
  using BlockBody = std::function<void(const Block&)>;
  void over(const Dim& extent, int vectors, const BlockBody& body) const {
    over(0, extent, extent, vectors, body);
  }
  void over(const Dim& first, const Dim& count, const Dim& extent, int vectors, const BlockBody& body) const;
  Block block(const Dim& first, int64_t count, const Dim& extent) const;

  // Whether `body` reads and writes whole vectors only. It leaves no code behind.
  bool is_regular(const Dim& extent, const std::function<void(const Lanes&)>& body) const {
    return irregular(extent, body) == 0;
  }
  int irregular(const Dim& extent, const std::function<void(const Lanes&)>& body) const;

  void finish(const Index& index, const Lanes& lanes, const Expr& value) const;

  // Finishes the first `rows` rows of a tile, which has one value for each row and vector of the block.
  // An epilogue that is looped, or is long, reads the tile back from the stack.
  enum class Epilogue : uint8_t { Unrolled, Looped };
  using TileIndex = std::function<Index(const Dim& row, const Dim& column)>;
  void finish(const TileValues& tile, const Dim& rows, const Block& block, const TileIndex& index,
              Epilogue epilogue = Epilogue::Unrolled) const;

 private:
  Kernel& kernel_;
  DType dtype_;
  bool vectors_;
  int width_;
};

// Simple operations for each element of the call's result, apart from its anchor's. A transcendental
// function counts as many.
int64_t fused_cost(const plan::Call& call);
constexpr int64_t kCostlyFunction = 16;

}  // namespace mlpk::kernels
