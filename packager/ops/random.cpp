#include "packager/ops/random.h"

#include <cmath>
#include <numbers>

#include "formats/base/error.h"

namespace mlpk::ops {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

Value word(Builder& b, uint64_t bits) { return b.constant(Tensor::from_bytes(DType::U64, {}, &bits)); }

Value high_bits(Builder& b, Value x, int count) { return b.apply(Fn::Shr, {x, 64.0 - count}); }

Value scrambled(Builder& b, Value x) {
  x = b.mul(b.apply(Fn::Xor, {x, high_bits(b, x, 34)}), word(b, 0xbf58476d1ce4e5b9));
  x = b.mul(b.apply(Fn::Xor, {x, high_bits(b, x, 37)}), word(b, 0x94d049bb133111eb));
  return b.apply(Fn::Xor, {x, high_bits(b, x, 33)});
}

// The u64 at these positions of a key's sequence.
Value words_at(Builder& b, Value key, Value positions) {
  const Value steps = b.add(b.cast(positions, DType::U64), 1.0);
  return scrambled(b, b.add(b.cast(key, DType::U64), b.mul(steps, word(b, kGoldenRatio))));
}

// An i32 for each element.
Value random_bits(Builder& b, Value key, const Shape& shape, int count) {
  return b.cast(high_bits(b, words_at(b, key, b.reshape(b.iota(ir::product(shape)), shape)), count),
                DType::I32);
}

// The product of two floats is exact in f64, so it makes no difference whether a target fuses it with the
// sum.
Value scaled(Builder& b, Value x, float factor, float offset, DType dtype) {
  if (!is_float(dtype)) fail("its dtype must be a float, but is {}", name(dtype));
  if (factor != 1 || offset != 0) x = b.add(b.mul(b.cast(x, DType::F64), factor), offset);
  return b.cast(x, dtype);
}

// The magnitude that this share of normal numbers exceeds.
double normal_quantile(double share) {
  double low = 0;
  double high = 8;
  for (int i = 0; i < 50; ++i) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) > share ? low : high) = middle;
  }
  return low;
}

}  // namespace

Value mix(Builder& b, Value key, Value number) {
  return b.cast(words_at(b, scrambled(b, b.cast(key, DType::U64)), number), DType::I64);
}

Value random_uniform(Builder& b, Value key, const Shape& shape, DType dtype, float low, float high) {
  const int digits = dtype == DType::F64 ? 29 : (dtype == DType::F32 ? 24 : (dtype == DType::F16 ? 11 : 8));
  const Value steps = b.cast(random_bits(b, key, shape, digits), dtype == DType::F64 ? dtype : DType::F32);
  return scaled(b, b.mul(steps, std::ldexp(1, -digits)), high - low, low, dtype);
}

// The bits of the share as a float say in which octave it lies and where, and so index a table that is finer
// towards the tail. The table is in fixed point, and is interpolated in integers.
Value random_normal(Builder& b, Value key, const Shape& shape, DType dtype, float mean, float deviation) {
  constexpr int kShareBits = 31;
  constexpr int kPieceBits = 5;  // of an octave
  constexpr int kBetweenBits = 14;
  constexpr int kFractionBits = 20;
  constexpr int kPieces = 1 << kPieceBits;
  ir::Ints quantiles;
  for (int i = 0; i <= kShareBits * kPieces + 1; ++i) {
    const double share = std::ldexp(kPieces + i % kPieces, i / kPieces - kPieceBits - kShareBits);
    quantiles.push_back(std::llround(std::ldexp(normal_quantile(share), kFractionBits)));
  }
  const Value table =
      b.constant(Tensor::from_ints(DType::I32, {std::ssize(quantiles)}, quantiles), "normal_quantiles");

  const Value bits = random_bits(b, key, shape, kShareBits + 1);
  const Value share = b.cast(b.max(b.apply(Fn::And, {bits, double{INT32_MAX}}), 1.0), DType::F32);
  const Value place = b.sub(b.bitcast(share, DType::I32), 127 << 23);
  const Value piece = b.apply(Fn::Shr, {place, 23 - kPieceBits});
  const Value between =
      b.apply(Fn::And, {b.apply(Fn::Shr, {place, 23 - kPieceBits - kBetweenBits}), (1 << kBetweenBits) - 1});
  const Value start = b.take(table, piece, 0);
  const Value fall = b.mul(b.sub(start, b.take(table, b.add(piece, 1.0), 0)), between);
  const Value magnitude = b.sub(start, b.apply(Fn::Shr, {fall, kBetweenBits}));
  const Value fixed = b.select(b.lt(bits, 0.0), b.unary(Fn::Neg, magnitude), magnitude);
  return scaled(b, b.mul(b.cast(fixed, DType::F32), std::ldexp(1, -kFractionBits)), deviation, mean, dtype);
}

}  // namespace mlpk::ops
