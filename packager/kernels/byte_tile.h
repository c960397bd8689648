// The register tile of products of bytes. A lane is a column, and a word is four neighbouring steps of the
// depth.
//
// One instruction multiplies a word of the left operand by a word of weights in each lane, and adds all four
// products to the lane's sum. Without it, two instructions on 16-bit halves do the same, with the left
// operand staged that wide. x86's vpmaddubsw is faster than those, but saturates unless the weights are
// small.
#pragma once

#include "packager/kernels/simd.h"

namespace mlpk::kernels {

inline constexpr int64_t kWord = 4;

inline Expr words(const char* function, std::vector<Expr> arguments) {
  return kir::call(kir::kWords, function, std::move(arguments));
}

enum class ByteProducts : uint8_t {
  Halves,           // any left bytes, staged in 16 bits, by signed weights
  WidenedHalves,    // the same, with the weights staged in 16 bits too: a word is then two steps
  UnsignedLeft,     // by signed weights
  UnsignedWeights,  // signed left bytes by those
  SmallWeights,     // likewise, for at most kMostSmallWords of weights below 16
  Signed,
  SignedMatrix,  // two rows by two words at a time
};

inline constexpr int64_t kMostSmallWords = 8;

// For signed weights of 8 bits.
ByteProducts byte_products(const target::Variant& variant);

// Of a staged element of the left operand.
inline int64_t staged_bytes(ByteProducts products) { return products == ByteProducts::Halves ? 2 : 1; }

// sums + x . weights, where both have the form that one instruction takes.
Expr byte_dot(ByteProducts products, const Expr& sums, const Expr& x, const Expr& weights);

class ByteTile {
 public:
  ByteTile(Kernel& kernel, ByteProducts products, const TileValues& initial);

  // One or two words. `left` gives the address of a row's first, and may be read for two.
  void step(int count, const std::function<Expr(int row)>& left,
            const std::function<Expr(int vector, int word)>& right) const;

  TileValues finish() const;

 private:
  kir::Builder& code_;
  ByteProducts products_;
  size_t paired_rows_;
  TileValues initial_;
  TileValues sums_;  // a pair of rows has the first two columns of both, then the other two
};

}  // namespace mlpk::kernels
