#include "packager/kernels/byte_tile.h"

#include <utility>
#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {

ByteProducts byte_products(const target::Variant& variant) {
  switch (variant.byte_dot) {
    case target::ByteDot::Unsigned: return ByteProducts::UnsignedLeft;
    case target::ByteDot::Signed: return ByteProducts::Signed;
    case target::ByteDot::Matrix: return ByteProducts::SignedMatrix;
    default: return ByteProducts::Halves;
  }
}

Expr byte_dot(ByteProducts products, const Expr& sums, const Expr& x, const Expr& weights) {
  switch (products) {
    case ByteProducts::Halves:
    case ByteProducts::WidenedHalves: return words("mlpk_qdot_halves", {sums, x, weights});
    case ByteProducts::UnsignedLeft: return words("mlpk_qdot_unsigned", {sums, x, weights});
    case ByteProducts::UnsignedWeights: return words("mlpk_qdot_unsigned", {sums, weights, x});
    case ByteProducts::SmallWeights: return words("mlpk_qdot_small", {sums, weights, x});
    default: return words("mlpk_qdot_signed", {sums, x, weights});
  }
}

ByteTile::ByteTile(Kernel& kernel, ByteProducts products, const TileValues& initial)
    : code_(kernel.code()),
      products_(products),
      paired_rows_(products == ByteProducts::SignedMatrix ? initial.size() / 2 * 2 : 0),
      initial_(initial),
      sums_(initial) {
  kernel.include("mlpk_quantized.h");
  for (size_t row = 0; row < sums_.size(); ++row) {
    for (size_t v = 0; v < sums_[row].size(); ++v) {
      Expr start = products == ByteProducts::SmallWeights ? splat(word(0)) : initial[row][v];
      if (row < paired_rows_)
        start = words("mlpk_qjoin",
                      {initial[row / 2 * 2][v], initial[row | 1][v], word(static_cast<int64_t>(row % 2))});
      sums_[row][v] = code_.variable("sum", start);
    }
  }
}

void ByteTile::step(int count, const std::function<Expr(int)>& left,
                    const std::function<Expr(int, int)>& right) const {
  const int vectors = static_cast<int>(sums_[0].size());
  TileValues weights(count);
  const auto load = [&](int number) {
    while (std::ssize(weights[number]) < vectors)
      weights[number].push_back(
          code_.let("weights", right(static_cast<int>(weights[number].size()), number)));
  };
  if (paired_rows_ > 0) {
    for (int number = 0; number < count; ++number) load(number);
    std::vector<Expr> rows;
    for (int row = 0; std::cmp_less(row, paired_rows_); row += 2)
      rows.push_back(code_.let("x", words("mlpk_qtwo_rows", {left(row), left(row + 1)})));
    for (int i = 0; i < 2 * vectors; ++i) {
      const Expr second = count > 1 ? weights[1][i / 2] : splat(word(0));
      const Expr columns = code_.let("columns", words("mlpk_qzip", {weights[0][i / 2], second, word(i % 2)}));
      for (size_t pair = 0; pair < rows.size(); ++pair) {
        const Expr& sum = sums_[2 * pair + i % 2][i / 2];
        code_.assign(sum, words("mlpk_qdot_matrix", {sum, rows[pair], columns}));
      }
    }
  }

  const int64_t halves = staged_bytes(products_);
  for (int64_t part = 0; part < count * halves; ++part) {
    load(static_cast<int>(part / halves));
    std::vector<Expr> own = weights[part / halves];
    for (Expr& vector : own) {
      if (halves > 1) vector = code_.let("weights", words("mlpk_qpairs", {vector, word(part % halves)}));
    }
    for (size_t row = paired_rows_; row < sums_.size(); ++row) {
      const Expr x =
          code_.let("x", words("mlpk_qbroadcast", {offset(left(static_cast<int>(row)), Dim(part * kWord))}));
      for (int v = 0; v < vectors; ++v)
        code_.assign(sums_[row][v], byte_dot(products_, sums_[row][v], x, own[v]));
    }
  }
}

TileValues ByteTile::finish() const {
  TileValues sums = sums_;
  for (size_t row = 0; row < sums.size(); ++row) {
    for (size_t v = 0; v < sums[row].size(); ++v) {
      Expr& sum = sums[row][v];
      if (row < paired_rows_)
        sum = words("mlpk_qjoin",
                    {sums_[row / 2 * 2][v], sums_[row | 1][v], word(static_cast<int64_t>(row % 2))});
      if (products_ == ByteProducts::SmallWeights)
        sum = words("mlpk_qdot_halves", {initial_[row][v], sum, splat(word(0x10001))});
    }
  }
  return sums;
}

}  // namespace mlpk::kernels
