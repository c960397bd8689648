#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/base/error.h"
#include "packager/eval/combine.h"
#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

using ir::Fn;

double float_function(Fn fn, double a, double b) {
  switch (fn) {
    case Fn::Neg: return -a;
    case Fn::Abs: return std::fabs(a);
    case Fn::Floor: return std::floor(a);
    case Fn::Ceil: return std::ceil(a);
    case Fn::Round: return std::nearbyint(a);
    case Fn::Sqrt: return std::sqrt(a);
    case Fn::Exp: return std::exp(a);
    case Fn::Expm1: return std::expm1(a);
    case Fn::Log: return std::log(a);
    case Fn::Log1p: return std::log1p(a);
    case Fn::Tanh: return std::tanh(a);
    case Fn::Sigmoid: return a < 0 ? std::exp(a) / (1 + std::exp(a)) : 1 / (1 + std::exp(-a));
    case Fn::Erf: return std::erf(a);
    case Fn::Sin: return std::sin(a);
    case Fn::Cos: return std::cos(a);
    case Fn::Atan: return std::atan(a);
    case Fn::Div: return a / b;
    case Fn::Rem: return std::fmod(a, b);
    case Fn::Pow: return std::pow(a, b);
    default: bug("{} is not defined on floats", name(fn));
  }
}

template <class T>
uint64_t power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && std::cmp_not_equal(base, -1)) return 0;
  uint64_t result = 1;
  uint64_t square = base;
  for (uint64_t rest = exponent; rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result *= square;
    square *= square;
  }
  return result;
}

// Only the result's low `width` bits matter.
template <class T>
uint64_t integer_function(Fn fn, T a, T b, uint64_t width) {
  const uint64_t bits = a;
  const uint64_t count = b;
  const bool by_minus_one = std::cmp_equal(b, -1);
  switch (fn) {
    case Fn::Neg: return -bits;
    case Fn::Abs: return std::cmp_less(a, 0) ? -bits : bits;
    case Fn::Not: return width == 1 ? bits ^ 1 : ~bits;
    case Fn::Div: return by_minus_one ? -bits : b == 0 ? 0 : a / b;
    case Fn::Rem: return by_minus_one || b == 0 ? 0 : a % b;
    case Fn::Pow: return power(a, b);
    case Fn::And: return a & b;
    case Fn::Or: return a | b;
    case Fn::Xor: return a ^ b;
    case Fn::Shl: return count < width ? bits << count : 0;
    case Fn::Shr: return count < width ? a >> count : std::cmp_less(a, 0) ? ~T{0} : 0;
    default: bug("{} is not defined on integers", name(fn));
  }
}

// a = fn(a, b)
template <class T>
void apply(Fn fn, DType dtype, T* a, const T* b, int64_t count) {
  const auto each = [&](auto function) { std::transform(a, a + count, b, a, function); };
  switch (fn) {
    case Fn::Add: return each([](Wrapping<T> x, Wrapping<T> y) { return x + y; });
    case Fn::Sub: return each([](Wrapping<T> x, Wrapping<T> y) { return x - y; });
    case Fn::Mul: return each([](Wrapping<T> x, Wrapping<T> y) { return x * y; });
    case Fn::Min: return each([](T x, T y) { return combine(ir::Reduction::Min, x, y); });
    case Fn::Max: return each([](T x, T y) { return combine(ir::Reduction::Max, x, y); });
    case Fn::Eq: return each([](T x, T y) { return x == y; });
    case Fn::Lt: return each([](T x, T y) { return x < y; });
    case Fn::Le: return each([](T x, T y) { return x <= y; });
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    each([&](T x, T y) { return float_function(fn, x, y); });
  } else {
    const int width = dtype == DType::Bool ? 1 : info(dtype).bits;
    each([&](T x, T y) { return integer_function(fn, x, y, width); });
  }
}

// The result's view, then each operand's.
std::vector<View> broadcast_views(const Call& call) {
  std::vector<View> views = {dense_view(call.shape)};
  for (const Tensor& input : call.inputs) views.push_back(dense_view(input.shape()));
  return views;
}

Tensor select(const Call& call) {
  Tensor result = call.zeros();
  for_each_run(call.shape, broadcast_views(call), [&](std::span<const Run> runs, int64_t count) {
    as_bits(call.dtype, [&]<class Bits>(Bits) {
      for (int64_t i = 0; i < count; ++i) {
        const int chosen = call.inputs[0].data<uint8_t>()[runs[1][i]] != 0 ? 1 : 2;
        result.mutable_data<Bits>()[runs[0][i]] = call.inputs[chosen].data<Bits>()[runs[1 + chosen][i]];
      }
    });
  });
  return result;
}

}  // namespace

Tensor compute(const ir::Elementwise& op, const Call& call) {
  if (op.fn == Fn::Select) return select(call);
  const DType dtype = call.inputs[0].dtype();
  const bool binary = call.inputs.size() == 2;
  Tensor result = call.zeros();
  for_each_run(call.shape, broadcast_views(call), [&](std::span<const Run> runs, int64_t count) {
    in_domain(dtype, [&]<class T>(T) {
      T a[kMaxRun];
      T b[kMaxRun];
      read(call.inputs[0], runs[1], count, a);
      if (binary) read(call.inputs[1], runs[2], count, b);
      apply(op.fn, dtype, a, binary ? b : a, count);
      write(a, count, result, runs[0].offset);
    });
  });
  return result;
}

Tensor compute(const ir::Cast& op, const Call& call) {
  Tensor result = call.zeros();
  in_domain(call.inputs[0].dtype(), [&]<class T>(T) {
    T values[kMaxRun];
    for (int64_t done = 0; done < result.size(); done += kMaxRun) {
      const int64_t count = std::min(kMaxRun, result.size() - done);
      read(call.inputs[0], {done}, count, values);
      write(values, count, result, done, op.saturate);
    }
  });
  return result;
}

}  // namespace mlpk::eval
