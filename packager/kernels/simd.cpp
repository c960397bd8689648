#include "packager/kernels/simd.h"

#include "packager/ir/operands.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/expression.h"
#include "packager/kernels/integer_vectors.h"

namespace mlpk::kernels {
namespace {

bool gets_vectors(const Kernel& kernel, DType dtype, Simd::Mode mode) {
  if (mode == Simd::Mode::Scalar || dtype == DType::Bool || byte_size(dtype) > 4) return false;
  if (mode == Simd::Mode::Contraction)
    return dtype == DType::F32 || (dtype == DType::I32 && kernel.width() > 1);
  return kernel.has_vectors(dtype);
}

}  // namespace

Simd::Simd(Kernel& kernel, DType dtype, Mode mode)
    : kernel_(kernel),
      dtype_(dtype),
      vectors_(gets_vectors(kernel, dtype, mode)),
      width_(vectors_ ? kernel.width() : 1) {}

Expr Simd::splat(const Expr& scalar) const {
  const Expr value = convert(scalar, dtype_);
  return vectors_ ? kernels::splat(value) : value;
}

Expr Simd::load(const Expr& pointer, const Dim& position, const std::optional<Dim>& count) const {
  return convert(
      vectors_ ? load_vector(offset(pointer, position), count.value_or(width_), width_) : pointer[position],
      dtype_);
}

void Simd::store(const Expr& pointer, const Dim& position, const Expr& value,
                 const std::optional<Dim>& count) const {
  if (vectors_) {
    kernel_.code().run(store_vector(offset(pointer, position), value, count.value_or(width_), width_));
  } else {
    kernel_.code().assign(pointer[position], value);
  }
}

void Simd::store_tile(const Expr& pointer, const TileValues& tile,
                      const std::function<Dim(int, int)>& position) const {
  for (int row = 0; row < std::ssize(tile); ++row) {
    for (int v = 0; v < std::ssize(tile[row]); ++v) store(pointer, position(row, v), tile[row][v]);
  }
}

Expr Simd::fma(const Expr& a, const Expr& b, const Expr& c) const {
  if (!vectors_) return operate(ir::Fn::Add, {operate(ir::Fn::Mul, {a, b}), c});
  return kir::call(a.type(), dtype_ == DType::F32 ? "mlpk_vfma" : "mlpk_vfma_i32", {a, b, c});
}

Expr Simd::read(ir::Value value, const Index& index, const Lanes& lanes) const {
  return convert(vectors_ ? kernel_.vector(value, index, lanes) : kernel_.element(value, index), dtype_);
}

Expr Simd::masked(const Lanes& lanes, const Expr& value, const Expr& otherwise) const {
  if (lanes.count == width_) return value;
  return operate(ir::Fn::Select, {kir::call(kir::kMask, "mlpk_vfirst", {lanes.count}), value, otherwise});
}

Expr Simd::across_lanes(ir::Reduction reduction, Expr value) const {
  for (int distance = width_ / 2; distance > 0; distance /= 2) {
    const Expr swapped =
        kir::call(kir::kVector, fmt::format("mlpk_vswap{}", distance), {retyped(value, DType::F32)});
    value = kernel_.code().let("all", combine(reduction, value, retyped(swapped, dtype_)));
  }
  return value;
}

Expr Simd::first_lane(const Expr& value) const { return vectors_ ? lane_of(value, 0) : value; }

// Each four vectors are turned within each four lanes, and then the fours are turned as wholes.
std::vector<Expr> Simd::transpose(std::vector<Expr> square) const {
  const auto turn = [&](const char* kind, int first, int count, int step) {
    for (int round = 1; round < count; round *= 2) {
      const std::vector<Expr> before = square;
      for (int i = 0; i < count; ++i) {
        const std::vector pair = {before[first + i / 2 * step], before[first + (i + count) / 2 * step]};
        square[first + i * step] = kernel_.code().let(
            "zip",
            kir::call(kir::kVector, fmt::format("mlpk_v{}_{}", kind, i % 2 == 0 ? "low" : "high"), pair));
      }
    }
  };
  for (int first = 0; first + 4 <= width_; first += 4) turn("within", first, 4, 1);
  for (int first = 0; first < 4; ++first) turn("fours", first, width_ / 4, 4);
  return square;
}

Expr Simd::sums_of_lanes(std::vector<Expr> square) const {
  for (size_t half = square.size() / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) {
      const std::vector pair = {square[i], square[i + half]};
      square[i] = kernel_.code().let("sums", kir::call(kir::kVector, "mlpk_vzip_low", pair) +
                                                 kir::call(kir::kVector, "mlpk_vzip_high", pair));
    }
  }
  return square[0];
}

Block Simd::block(const Dim& first, int64_t count, const Dim& extent) const {
  Block block;
  for (int64_t done = 0; done < count; done += width_)
    block.push_back(kernel_.lanes(first + done, std::min<int64_t>(width_, count - done), extent));
  return block;
}

void Simd::over(const Dim& first, const Dim& count, const Dim& extent, int vectors,
                const BlockBody& body) const {
  kir::Builder& code = kernel_.code();
  const int64_t step = int64_t{vectors} * width_;
  const Dim whole = code.index("whole", floor_div(count, step) * step);
  code.loop("j", 0, whole, step, [&](const Dim& j) { body(block(first + j, step, extent)); });
  if (floor_mod(count, step) == 0) return;
  if (count.is_constant()) {
    body(block(first + whole, count.constant_term() % step, extent));
    return;
  }
  code.loop("j", whole, count, width_, [&](const Dim& j) {
    body({kernel_.lanes(first + j, code.index("count", ir::min(count - j, width_), 1, width_), extent)});
  });
}

int Simd::irregular(const Dim& extent, const std::function<void(const Lanes&)>& body) const {
  const int before = kernel_.irregular();
  kernel_.code().rehearse([&] { body(kernel_.lanes(0, width_, extent)); });
  return kernel_.irregular() - before;
}

void Simd::finish(const Index& index, const Lanes& lanes, const Expr& value) const {
  if (vectors_) {
    kernel_.finish(index, lanes, value);
  } else {
    kernel_.finish(index, value);
  }
}

void Simd::finish(const TileValues& tile, const Dim& rows, const Block& block, const TileIndex& index,
                  Epilogue epilogue) const {
  kir::Builder& code = kernel_.code();
  const bool integers = vectors_ && !kernel_.has_vectors(dtype_);
  const bool unrolls = epilogue == Epilogue::Unrolled && fused_cost(kernel_.call()) < kCostlyFunction &&
                       !kernel_.settings().choices.optimize_size;
  const auto finish_row = [&](const Dim& row, const std::function<Expr(int64_t)>& value) {
    code.interleave(block.size(), [&](size_t v) {
      const Lanes& lanes = block[v];
      code.when(less(Expr(Dim(0)), lanes.count),
                [&] { finish(index(row, lanes.first), lanes, value(static_cast<int64_t>(v))); });
    });
  };
  if (!integers && rows == std::ssize(tile) && (tile.size() == 1 || unrolls)) {
    for (int64_t row = 0; row < std::ssize(tile); ++row)
      finish_row(row, [&](int64_t v) { return tile[row][v]; });
    return;
  }

  const int64_t stride = std::ssize(block) * width_;
  const Expr stack = code.array("tile", dtype_, std::ssize(tile) * stride);
  Dim columns = 0;
  for (int64_t v = 0; v < std::ssize(block); ++v) {
    for (int64_t row = 0; row < std::ssize(tile); ++row)
      store(stack, row * stride + v * width_, tile[row][v]);
    columns = columns + block[v].count;
  }
  code.loop("row", rows, [&](const Dim& row) {
    if (integers || !vectors_) {
      code.loop("j", columns, [&](const Dim& j) {
        kernel_.finish(index(row, block[0].first + j), stack[row * stride + j]);
      });
    } else {
      finish_row(row, [&](int64_t v) { return load(stack, row * stride + v * width_); });
    }
  });
}

int64_t fused_cost(const plan::Call& call) {
  int64_t cost = 0;
  for (const ir::Node* node : call.nodes) {
    if (node == call.anchor || is_view(*node) ||
        (node->is<ir::Cast, ir::Dequantize>() && is_widening(node->result())))
      continue;
    const auto* op = node->as<ir::Elementwise>();
    const bool costly =
        op != nullptr && ((op->fn >= ir::Fn::Sqrt && op->fn <= ir::Fn::Atan) || op->fn == ir::Fn::Pow);
    constexpr int64_t kConversion = 4;
    cost += costly ? kCostlyFunction : node->is<ir::Quantize, ir::Lookup>() ? kConversion : 1;
  }
  return cost;
}

}  // namespace mlpk::kernels
