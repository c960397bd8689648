// The n real numbers are transformed as n / 2 complex ones, and the two halves are then told apart. A complex
// tensor has a last axis of 2.
#include "packager/ops/stepwise_fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace mlpk::ops {
namespace {

class Transform {
 public:
  Transform(Builder& b, DType dtype, int64_t count, bool inverse)
      : b_(b),
        dtype_(dtype),
        count_(count),
        sign_(inverse ? 1 : -1),
        one_(is_float(dtype) ? 1 : static_cast<double>(max_value(dtype))) {}

  // [rows, count, 2]. Before each stage that is [rows, length, parts, 2]: the transform of every `parts`th
  // number.
  Value complex(Value x) const {
    const Dim rows = x.dim(0);
    for (int64_t length = 1; length < count_;) {
      const int64_t radix = length == 1 && std::countr_zero(static_cast<uint64_t>(count_)) % 2 == 1 ? 2 : 4;
      const int64_t parts = count_ / length / radix;
      x = divided(b_.reshape(x, {rows, length, radix, parts, 2}), radix);
      std::vector<double> angles;
      for (int64_t i = 0; i < length * (radix - 1); ++i) {
        const int64_t step = i / (radix - 1) * (i % (radix - 1) + 1) * parts;
        angles.push_back(sign_ * 2 * std::numbers::pi * static_cast<double>(step) /
                         static_cast<double>(count_));
      }
      x = butterflies(b_.slice(x, 2, 0, 1),
                      turned(b_.slice(x, 2, 1, radix - 1), angles, {length, radix - 1, 1}));
      length *= radix;
    }
    return b_.reshape(x, {rows, count_, 2});
  }

  // Bins 1 to count - 1, from those of the other side.
  Value untangled(Value x) const {
    const int64_t half = count_ / 2;
    const Value low = divided(b_.slice(x, 1, 1, half), 2);
    const Value high = divided(conjugate(b_.slice(x, 1, count_ - 1, half, -1)), 2);
    std::vector<double> angles;
    for (int64_t k = 1; k <= half; ++k)
      angles.push_back(sign_ * std::numbers::pi *
                       (static_cast<double>(k) / static_cast<double>(count_) + 0.5));
    const Value even = widened(b_.add(low, high), DType::I32);
    const Value odd = widened(turned(b_.sub(low, high), angles, {half}), DType::I32);
    const auto stored = [&](Value sum) {
      return b_.cast(sign_ > 0          ? sum
                     : is_float(dtype_) ? b_.mul(sum, 0.5)
                                        : b_.apply(Fn::Shr, {sum, 1.0}),
                     dtype_);
    };
    return b_.concat({b_.slice(stored(b_.add(even, odd)), 1, 0, half - 1),
                      b_.reverse(stored(conjugate(b_.sub(even, odd))), 1)},
                     1);
  }

  Value divided(Value x, int64_t divisor) const {
    return is_float(dtype_)
               ? x
               : rounded(b_.mul(for_products(x), std::floor(one_ / static_cast<double>(divisor))));
  }

 private:
  Value widened(Value x, DType wide) const { return is_float(dtype_) ? x : b_.cast(x, wide); }
  Value for_products(Value x) const { return widened(x, dtype_ == DType::I16 ? DType::I32 : DType::I64); }

  Value rounded(Value product) const {
    if (is_float(dtype_)) return product;
    return b_.cast(b_.apply(Fn::Shr, {b_.add(product, (one_ + 1) / 2), info(dtype_).bits - 1.0}), dtype_);
  }

  Value conjugate(Value x) const {
    return b_.mul(x, b_.constant(Tensor::from_doubles(x.dtype(), {2}, std::array{1.0, -1.0})));
  }

  // x times the unit number at each angle. `shape` is theirs.
  Value turned(Value x, const std::vector<double>& angles, Extents shape) const {
    const auto stored = [&](double real) { return is_float(dtype_) ? real : std::floor(0.5 + one_ * real); };
    std::vector<double> cosines;
    std::vector<double> sines;
    for (const double angle : angles) {
      cosines.push_back(stored(std::cos(angle)));
      sines.insert(sines.end(), {-stored(std::sin(angle)), stored(std::sin(angle))});
    }
    const auto times = [&](Value operand, const std::vector<double>& factors) {
      return b_.mul(for_products(operand),
                    for_products(b_.constant(Tensor::from_doubles(dtype_, shape, factors))));
    };
    shape.push_back(1);
    const Value straight = times(x, cosines);
    shape.back() = 2;
    return rounded(b_.add(straight, times(b_.reverse(x, -1), sines)));
  }

  Value butterflies(Value first, Value others) const {
    const auto other = [&](int64_t number) { return b_.slice(others, 2, number - 1, 1); };
    if (others.dim(2) == 1) return b_.concat({b_.add(first, others), b_.sub(first, others)}, 1);
    const Value even_sum = b_.add(first, other(2));
    const Value even_difference = b_.sub(first, other(2));
    const Value odd_sum = b_.add(other(1), other(3));
    const Value quarter = conjugate(b_.reverse(b_.sub(other(1), other(3)), -1));
    const Value ahead = b_.add(even_difference, quarter);
    const Value behind = b_.sub(even_difference, quarter);
    return b_.concat({b_.add(even_sum, odd_sum), sign_ < 0 ? ahead : behind, b_.sub(even_sum, odd_sum),
                      sign_ < 0 ? behind : ahead},
                     1);
  }

  Builder& b_;
  DType dtype_;
  int64_t count_;
  double sign_;
  double one_;
};

}  // namespace

Value stepwise_real_fourier(Builder& b, Value x) {
  const int64_t count = x.dim(1).upper() / 2;
  const Transform transform(b, x.dtype(), count, false);
  const Value mixed = transform.complex(b.reshape(x, {x.dim(0), count, 2}));
  const Value first = transform.divided(b.slice(mixed, 1, 0, 1), 2);
  const auto bin = [&](Fn fn) {
    return b.pad(b.apply(fn, {b.slice(first, 2, 0, 1), b.slice(first, 2, 1, 1)}), {0, 0, 0}, {0, 0, 1}, 0.0);
  };
  return b.concat({bin(Fn::Add), transform.untangled(mixed), bin(Fn::Sub)}, 1);
}

Value stepwise_inverse_real_fourier(Builder& b, Value spectrum) {
  const int64_t count = spectrum.dim(1).upper() - 1;
  const Transform transform(b, spectrum.dtype(), count, true);
  const auto real = [&](int64_t bin) { return b.slice(b.slice(spectrum, 1, bin, 1), 2, 0, 1); };
  const Value first =
      transform.divided(b.concat({b.add(real(0), real(count)), b.sub(real(0), real(count))}, 2), 2);
  return b.reshape(transform.complex(b.concat({first, transform.untangled(spectrum)}, 1)),
                   {spectrum.dim(0), 2 * count});
}

}  // namespace mlpk::ops
