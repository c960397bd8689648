#include "packager/eval/known.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "packager/eval/interpreter.h"
#include "packager/ir/builder.h"

namespace mlpk::eval {
namespace {

using ir::Dim;
using ir::Fn;
using ir::Reduction;
using ir::Value;
using enum DType;

class KnownValues : public ::testing::Test {
 protected:
  std::string sizes(Value value) {
    const auto dims = known.sizes(value);
    return dims ? to_string(*dims) : "unknown";
  }
  void expect_sizes(Value value, const ir::Shape& expected) { EXPECT_EQ(sizes(value), to_string(expected)); }

  void expect_range(Value value, int64_t min, int64_t max) {
    const Known::Range range = known.range(value).value_or(Known::Range{1, 0});
    EXPECT_EQ(std::pair(range.min, range.max), std::pair(min, max));
  }

  // A chain of scalar arithmetic of the kind that exporters write, and worse.
  Value random_chain(std::mt19937& random, DType dtype, int depth) {
    if (depth == 0) {
      const double number = std::array{1.0, 2.0, 3.0, 7.0, -3.0, 0.5, 0.7, 0.0, 1e6}[random() % 9];
      return random() % 2 == 0 ? b.scalar(dtype, number) : b.cast(b.size(n - 9), dtype);
    }
    const auto operand = [&] { return random_chain(random, dtype, static_cast<int>(random() % depth)); };
    const Value x = random_chain(random, dtype, depth - 1);
    switch (random() % 6) {
      case 0:
        return b.cast(random_chain(random, std::array{I64, I8, F32, F64}[random() % 4], depth - 1), dtype);
      case 1: return b.unary(is_float(dtype) ? std::array{Fn::Floor, Fn::Ceil}[random() % 2] : Fn::Abs, x);
      case 2:
        return b.select(b.apply(std::array{Fn::Lt, Fn::Le, Fn::Eq}[random() % 3], {x, operand()}), x,
                        operand());
      default:
        return b.apply(
            std::array{Fn::Add, Fn::Sub, Fn::Mul, Fn::Div, Fn::Div, Fn::Rem, Fn::Min, Fn::Max}[random() % 8],
            {x, operand()});
    }
  }

  ir::Graph graph;
  ir::Builder b{graph};
  Known known;
  const Dim n = b.free_symbol("n", 1, 40);
  const Value data = b.input("data", {F32, {n}});
  const Value shape = b.sizes({2, n, 8});
};

TEST_F(KnownValues, ConstantsDependOnNoInputOrSymbol) {
  EXPECT_EQ(known.constant(b.add(b.iota(3), 1)).value().to_ints(), (Extents{1, 2, 3}));
  EXPECT_EQ(known.constant(b.cast(b.take(shape, b.ints({-1}), 0), F32)).value().as_double(0), 8);
  EXPECT_FALSE(known.constant(shape));
  EXPECT_FALSE(known.constant(b.iota(n)));
  EXPECT_FALSE(known.constant(b.reduce(Reduction::Sum, data, {0})));
  EXPECT_FALSE(known.constant(b.add(b.take(b.iota(3), b.ints({3}), 0), 1)));
}

TEST_F(KnownValues, SizesPassThroughShapeArithmetic) {
  expect_sizes(b.concat({b.reverse(b.slice(shape, 0, 0, 2), 0), b.ints({-1})}, 0), {n, 2, -1});
  expect_sizes(b.reduce(Reduction::Product, shape, {0}), {16 * n});
  expect_sizes(b.scan(Reduction::Sum, shape, 0), {2, n + 2, n + 10});
  expect_sizes(b.div(b.cast(shape, I32), 2), {1, floor_div(n, 2), 4});
  expect_sizes(b.select(b.eq(shape, -1), 1, shape), {2, n, 8});
  expect_sizes(b.select(b.lt(shape, 5), shape, 5), {2, min(n, 5), 5});
  expect_sizes(b.min(shape, b.ints({INT64_MAX})), {2, n, 8});
  EXPECT_EQ(sizes(b.cast(b.mul(shape, 8), I8)), "unknown");
}

TEST_F(KnownValues, SizesPassThroughFloatsOnlyWhereExact) {
  const Value size = b.cast(b.size(n), F32);
  expect_sizes(b.cast(b.unary(Fn::Floor, b.mul(size, 1.5)), I64), {floor_div(3 * n, 2)});
  expect_sizes(b.cast(b.unary(Fn::Ceil, b.add(b.div(size, 3), 1)), I64), {ceil_div(n, 3) + 1});
  EXPECT_EQ(sizes(b.cast(b.mul(size, 0.7), I64)), "unknown");
  EXPECT_EQ(sizes(b.cast(b.cast(b.size(n * 1'000'001), F32), I64)), "unknown");
}

TEST_F(KnownValues, AZeroIsAConstantOnlyIfItsSignIsKnown) {
  const Value size = b.cast(b.size(n), F32);
  const Value either = b.mul(b.sub(size, 9), 0.0);
  EXPECT_EQ(known.constant(b.div(1.0, b.mul(size, 0.0))).value().as_double(0), INFINITY);
  for (const Value zero : {either, b.unary(Fn::Neg, either), b.cast(either, F64), b.mul(size, -0.0),
                           b.unary(Fn::Ceil, b.div(b.unary(Fn::Neg, size), 64))}) {
    EXPECT_FALSE(known.constant(b.div(1.0, zero)));
  }
  expect_sizes(b.cast(either, I64), {0});
}

TEST_F(KnownValues, SizesAreReadBackOutOfPositions) {
  const Value positions = b.add(b.mul(b.iota(n), 2), b.size(n));
  expect_sizes(b.take(positions, b.ints({-1}), 0), {3 * n - 2});
  expect_sizes(b.slice(positions, 0, 0, 1), {n});
  expect_sizes(b.reduce(Reduction::Max, positions, {0}), {3 * n - 2});
  expect_sizes(b.reduce(Reduction::Sum, b.full(I64, {n, 2}, 1), {0, 1}), {2 * n});
}

TEST_F(KnownValues, RangesFollowFromProducers) {
  expect_range(b.reduce(Reduction::Sum, b.cast(b.lt(data, 0), I64), {0}), 0, 40);
  expect_range(b.arg_reduce(data, 0, true), 0, 39);
  expect_range(b.cast(b.clamp(data, 2, 9.5), I64), 0, 9);  // NaN becomes 0
  expect_range(b.cast(b.mul(b.cast(b.size(n), F32), 0.7), I64), 0, 28);
  EXPECT_FALSE(known.range(b.add(b.cast(data, I64), 1)));
}

TEST_F(KnownValues, LongChainsNeedNoDeepStack) {
  const Value one = b.size(1);
  Value constant = one;
  Value unknown = b.arg_reduce(data, 0, true);
  for (int i = 0; i < 30'000; ++i) {
    constant = b.add(constant, one);
    unknown = b.add(unknown, one);
  }
  expect_sizes(constant, {30'001});
  expect_range(unknown, 30'000, 30'039);
}

TEST_F(KnownValues, ClaimsHoldForEverySize) {
  std::mt19937 random(1);
  // These are more results than Builder::output allows a model.
  for (int i = 0; i < 1500; ++i) {
    const ir::Value chain = b.cast(random_chain(random, i % 3 == 0 ? I64 : F32, 1 + i % 4), I64);
    graph.signature.outputs.push_back({"y", chain.type()});
    graph.body.results.push_back(chain);
  }
  int symbolic = 0;
  for (int64_t size = 1; size <= 40; ++size) {
    const std::vector<Tensor> results = run(graph, std::vector{Tensor::zeros(F32, {size})});
    for (size_t i = 0; i < results.size(); ++i) {
      const int64_t actual = results[i].as_int(0);
      if (const auto dims = known.sizes(graph.body.results[i])) {
        ASSERT_EQ(dims->front().evaluate({&size, 1}), actual) << "chain " << i << " at " << size;
        symbolic += size == 1 && !dims->front().is_constant() ? 1 : 0;
      }
      if (const auto range = known.range(graph.body.results[i])) {
        ASSERT_TRUE(range->min <= actual && actual <= range->max) << "chain " << i << " at " << size;
      }
    }
  }
  EXPECT_GT(symbolic, 400);
}

}  // namespace
}  // namespace mlpk::eval
