// A short transform is one matrix product. A long one of length p * q is q transforms of length p, a
// rotation of each element, and p transforms of length q (Cooley and Tukey), so that 512 points cost 16 + 32
// multiplications each. A length that is a large prime, or is not known before the call, becomes a
// convolution of a convenient length (Bluestein).
//
// A power of two stays whole as an ir::Fourier, since a processor without vectors does better with
// butterflies.
//
// Below, signals are [rows, length, parts], and `sign` is that of the exponent.
#include "packager/ops/fourier.h"

#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "formats/base/unsupported.h"
#include "packager/ops/sample.h"

namespace mlpk::ops {

namespace {

constexpr int64_t kLongestUnfactored = 64;
constexpr int64_t kLongestDirect = 256;

// exp(sign * 2 pi i * k / n), exact at the quarter turns, so that bins that are real come out so.
std::complex<double> root_of_unity(int64_t k, int64_t n, int sign) {
  k %= n;
  const double angle = sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  const std::complex<double> root = std::polar(1.0, angle);
  return 4 * k % n == 0 ? std::complex(std::round(root.real()), std::round(root.imag())) : root;
}

Value complex_multiply(Builder& b, Value x, Value y) {
  if (x.dim(-1) == 1) return b.mul(x, y);
  const Value signs = b.constant(Tensor::from_doubles(x.dtype(), {2}, std::vector{-1.0, 1.0}));
  const Value straight = b.mul(x, b.slice(y, -1, 0, 1));
  const Value sines = b.mul(b.slice(y, -1, 1, 1), signs);
  return b.add(straight, b.mul(b.reverse(x, -1), sines));
}

Value with_length(Builder& b, Value x, const Dim& length) {
  if (known_le(length, x.dim(1))) return b.slice(x, 1, 0, length);
  return b.pad(x, {0, 0, 0}, {0, length - x.dim(1), 0}, 0.0);
}

Value transform(Builder& b, Value x, int sign);

Value direct(Builder& b, Value x, int64_t n, int sign) {
  const int64_t parts = x.dim(2).upper();
  std::vector<double> matrix;
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t part = 0; part < parts; ++part) {
      const std::complex<double> unit(part == 0 ? 1 : 0, part == 0 ? 0 : 1);
      for (int64_t k = 0; k < n; ++k) {
        const std::complex<double> term = unit * root_of_unity(j * k, n, sign);
        matrix.insert(matrix.end(), {term.real(), term.imag()});
      }
    }
  }
  const Value weights = b.constant(Tensor::from_doubles(x.dtype(), {n * parts, n * 2}, matrix));
  return b.reshape(b.matmul(b.reshape(x, {x.dim(0), n * parts}), weights), {x.dim(0), n, 2});
}

Value factored(Builder& b, Value x, int64_t p, int64_t q, int sign) {
  const Dim& rows = x.dim(0);
  const auto swapped = [&](Value v) { return b.transpose(v, {0, 2, 1, 3}); };
  // [rows, length, count, parts] -> [rows, count, length, 2]
  const auto transform_columns = [&](Value v) {
    const Value spectra =
        expand_fourier(b, b.reshape(swapped(v), {rows * v.dim(2), v.dim(1), v.dim(3)}), sign);
    return b.reshape(spectra, {rows, v.dim(2), v.dim(1), 2});
  };
  std::vector<double> rotations;
  for (int64_t j = 0; j < q; ++j) {
    for (int64_t k = 0; k < p; ++k) {
      const std::complex<double> root = root_of_unity(j * k, p * q, sign);
      rotations.insert(rotations.end(), {root.real(), root.imag()});
    }
  }
  x = transform_columns(b.reshape(x, {rows, p, q, x.dim(2)}));
  x = complex_multiply(b, x, b.constant(Tensor::from_doubles(x.dtype(), {q, p, 2}, rotations)));
  return b.reshape(swapped(transform_columns(x)), {rows, p * q, 2});
}

// exp(sign * pi i * j^2 / n) for the i64 [count, 1] positions j. The angle is reduced while it is exact.
Value chirp(Builder& b, Value j, const Dim& n, int sign, DType dtype) {
  const Value square = b.mul(j, j);
  const Value reduced = b.cast(b.apply(Fn::Rem, {square, b.size(n * 2)}), DType::F64);
  const Value turns = b.div(reduced, real_size(b, n, DType::F64));
  const Value angle = b.mul(turns, sign * std::numbers::pi);
  return b.cast(b.concat({b.unary(Fn::Cos, angle), b.unary(Fn::Sin, angle)}, 1), dtype);
}

// Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution between two multiplications by a chirp.
Value by_convolution(Builder& b, Value x, int sign) {
  const Dim& n = x.dim(1);
  const auto m = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n.upper())));
  const Value outer = chirp(b, b.iota(n, 0, 2), n, sign, x.dtype());
  const Value j = b.iota(m, 0, 2);
  const Value filter = chirp(b, b.min(j, b.sub(b.size(m), j)), n, -sign, x.dtype());
  const Value response = b.div(transform(b, b.unsqueeze(filter, 0), -1), static_cast<double>(m));
  const Value spectrum = transform(b, with_length(b, complex_multiply(b, x, outer), m), -1);
  return complex_multiply(b, with_length(b, transform(b, complex_multiply(b, spectrum, response), 1), n),
                          outer);
}

Value transform(Builder& b, Value x, int sign) {
  constexpr int64_t kShortestComposite = 16;
  if (!x.dim(1).is_constant()) return by_convolution(b, x, sign);
  const int64_t n = x.dim(1).upper();
  if (x.dtype() != DType::F32 || n < kShortestComposite || !std::has_single_bit(static_cast<uint64_t>(n)))
    return expand_fourier(b, x, sign);
  return b.one(ir::Fourier{sign}, {x}, {DType::F32, {x.dim(0), n, 2}});
}

// Each bin stands for its mirror image too, unless it is its own. The real part then gives the signal.
Value mirrored_in(Builder& b, Value half, const Dim& length) {
  const Value k = b.iota(half.dim(1), 1, 3);
  const Value first = b.eq(k, 0.0);
  const Value middle = b.eq(b.add(k, k), b.size(length));
  const Value doubled = b.add(half, half);
  return b.select(b.either(first, middle), half, doubled);
}

}  // namespace

Value expand_fourier(Builder& b, Value x, int sign) {
  const int64_t n = x.dim(1).upper();
  if (n > kLongestUnfactored) {
    for (auto p = static_cast<int64_t>(std::sqrt(n)); p > 1; --p) {
      if (n % p == 0) return factored(b, x, p, n / p, sign);
    }
  }
  return n <= kLongestDirect ? direct(b, x, n, sign) : by_convolution(b, x, sign);
}

Value fourier_transform(Builder& b, Value signal, const Fourier& fourier) {
  const int rank = signal.rank();
  if (rank < 2 || (signal.dim(-1) != 1 && signal.dim(-1) != 2) || !is_float(signal.dtype())) {
    fail("the signal is {}; expected floats with a last axis of 1 or 2", to_string(signal.type()));
  }
  if (fourier.axis == rank - 1) fail("the last axis holds the parts of a number, and cannot be transformed");
  if (fourier.length.upper() > model_limits::kTransformLength) {
    fail_unsupported("the transform's length may be {}; at most {} is supported", fourier.length.upper(),
                     model_limits::kTransformLength);
  }
  b.require_le(1, fourier.length, "one and the transform's length");
  const Dim bins = floor_div(fourier.length, 2) + 1;

  const Value moved = b.move_axis(b.widen(signal), fourier.axis, rank - 2);
  ir::Shape shape(moved.shape().begin(), moved.shape().end() - 2);
  Value x = b.reshape(moved, {product(shape), moved.dim(-2), moved.dim(-1)});
  if (fourier.inverse && fourier.onesided) x = mirrored_in(b, with_length(b, x, bins), fourier.length);
  x = transform(b, with_length(b, x, fourier.length), fourier.inverse ? 1 : -1);
  if (fourier.onesided) x = fourier.inverse ? b.slice(x, 2, 0, 1) : with_length(b, x, bins);
  if (fourier.inverse) x = b.div(x, real_size(b, fourier.length, x.dtype()));
  shape.insert(shape.end(), {x.dim(1), x.dim(2)});
  return b.narrow(b.move_axis(b.reshape(x, shape), rank - 2, fourier.axis), signal.dtype());
}

}  // namespace mlpk::ops
