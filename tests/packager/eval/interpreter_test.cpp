// The corners of op.h, with results worked out from its text.
#include "packager/eval/interpreter.h"

#include <gmock/gmock.h>

#include <cmath>

#include "formats/base/error.h"
#include "packager/ir/builder.h"
#include "packager/ir/forest.h"

namespace mlpk::eval {
namespace {

using ir::Fn;
using ir::Reduction;
using ir::Value;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Numbers = std::vector<double>;
using enum DType;

constexpr double kInf = HUGE_VAL;

class Interpreter : public ::testing::Test {
 protected:
  Value tensor(DType dtype, const Extents& shape, const Numbers& values) {
    return b.constant(Tensor::from_doubles(dtype, shape, values));
  }
  Value list(DType dtype, const Numbers& values) { return tensor(dtype, {std::ssize(values)}, values); }

  Tensor value_of(Value value, const std::vector<Tensor>& inputs = {}) {
    graph.body.results = {value};
    return run(graph, inputs)[0];
  }

  void expect(Value value, const Numbers& expected, double tolerance = 0) {
    EXPECT_THAT(value_of(value).to_doubles(),
                ::testing::Pointwise(::testing::NanSensitiveDoubleNear(tolerance), expected))
        << name(value.node->op);
  }

  ir::Graph graph;
  ir::Builder b{graph};
};

TEST_F(Interpreter, IntegersWrapAndNeverTrap) {
  const Value x = list(I8, {-128, -7, 7, 7, -1, 100});
  const Value y = list(I8, {-1, 2, 0, 8, -3, 3});
  expect(b.mul(x, y), {-128, -14, 0, 56, 3, 44});
  expect(b.div(x, y), {-128, -3, 0, 0, 0, 33});
  expect(b.apply(Fn::Rem, {x, y}), {0, -1, 0, 7, -1, 1});
  expect(b.apply(Fn::Pow, {x, y}), {0, 49, 1, -63, -1, 64});
  expect(b.apply(Fn::Shl, {x, y}), {0, -28, 7, 0, 0, 32});
  expect(b.apply(Fn::Shr, {x, y}), {-1, -2, 7, 0, -1, 12});
  expect(b.div(b.ints({INT64_MIN}), -1), {-0x1p63});
  expect(b.lt(b.cast(b.ints({-1, 1}), U64), 2), {0, 1});
  expect(b.unary(Fn::Not, list(Bool, {0, 1})), {1, 0});
}

TEST_F(Interpreter, NanSpreadsThroughMinAndMax) {
  const Value x = list(F32, {NAN, 1, 2});
  expect(b.max(x, list(F32, {1, NAN, 3})), {NAN, NAN, 3});
  expect(b.reduce(Reduction::Min, x, {0}), {NAN});
  expect(b.unary(Fn::Round, list(F32, {0.5, 1.5, -2.5})), {0, 2, -2});
}

TEST_F(Interpreter, Casts) {
  const Value x = list(F32, {NAN, -1.9, 300.5, -kInf, 1e6});
  expect(b.cast(x, U8), {0, 0, 255, 0, 255});
  expect(b.cast(x, I4), {0, -1, 7, -8, 7});
  expect(b.cast(x, Bool), {1, 1, 1, 1, 1});
  expect(b.cast(x, F8E4M3FN), {NAN, -1.875, 288, NAN, NAN});
  expect(b.cast(x, F8E4M3FN, true), {NAN, -1.875, 288, -448, 448});
  expect(b.cast(b.ints({9, -9, 256}), I4), {-7, 7, 0});
  expect(b.cast(b.ints({(int64_t{1} << 60) + (int64_t{1} << 36) + 1}), F32),
         {0x1p60 + 0x1p37});  // not through f64
  expect(b.bitcast(list(F32, {1}), I32), {0x3f800000});
}

TEST_F(Interpreter, Movement) {
  const Value x = tensor(F16, {2, 3}, {1, 2, 3, 4, 5, 6});
  expect(b.transpose(x, {1, 0}), {1, 4, 2, 5, 3, 6});
  expect(b.slice(x, 1, 2, 2, -2), {3, 1, 6, 4});
  expect(b.pad(x, {1, -1}, {-1, 1}, 9), {9, 9, 9, 2, 3, 9});
  expect(b.concat({x, b.slice(x, 1, 0, 1)}, 1), {1, 2, 3, 1, 4, 5, 6, 4});
  expect(b.take(x, b.ints({-1, 0}), 1), {3, 1, 6, 4});
  expect(b.scatter(list(I32, {1, 2, 3}), {ir::kIndexed}, {b.ints({0, -3, 2})}, list(I32, {5, 6, 7}),
                   Reduction::Product),
         {30, 2, 21});
  EXPECT_THAT([&] { value_of(b.take(x, b.ints({-4}), 1)); }, ThrowsMessage<Error>(HasSubstr("index -4")));
}

TEST_F(Interpreter, ReductionsOfNothingGiveTheIdentity) {
  expect(b.reduce(Reduction::Max, list(F32, {}), {0}), {-kInf});
  expect(b.reduce(Reduction::Min, list(I8, {}), {0}), {127});
  expect(b.reduce(Reduction::Product, list(F64, {}), {0}), {1});
  expect(b.arg_reduce(list(F32, {}), 0, true), {0});
  expect(b.matmul(tensor(F32, {2, 0}, {}), tensor(F32, {0, 1}, {})), {0, 0});
}

TEST_F(Interpreter, LongSumsKeepSmallTerms) {
  const Value x = b.concat({list(F32, {0x1p24}), b.full(F32, {1000}, 1)}, 0);
  expect(b.reduce(Reduction::Sum, x, {0}), {0x1p24 + 1000});
  expect(b.matmul(x, b.full(F32, {1001}, 1)), {0x1p24 + 1000});
}

TEST_F(Interpreter, Windows) {
  const Value x = tensor(F32, {1, 4, 2}, {1, 10, 2, 20, 3, 30, 4, 40});
  expect(b.conv(x, tensor(F32, {2, 1, 2}, {1, 2, 3, 4}), {{2}, {2}, {1}}, 2, {2}), {6, 80, 14, 200});
  expect(b.conv(x, tensor(F32, {1, 2, 1}, {1, -1}), {{3}, {1}, {0}}, 1, {2}), {-9, -36});
  expect(b.pool(Reduction::Max, x, {2}, {{3}, {1}, {2}}, {3}), {-kInf, -kInf, 3, 30, -kInf, -kInf});
  expect(b.matmul(list(U8, {255, 1}), list(I8, {-128, 5})), {-32635});
}

TEST_F(Interpreter, Composites) {
  expect(b.softmax(list(F32, {1000, 1000 + std::log(3), -kInf}), 0), {0.25, 0.75, 0}, 1e-4);
  expect(b.normalize(list(F32, {1, 7}), true, 7), {-0.75, 0.75});
  expect(b.normalize(list(F32, {1, 7}), false, 0), {0.2, 1.4}, 1e-7);
  expect(b.scan(Reduction::Sum, tensor(I32, {2, 2}, {1, 2, 3, 4}), 0), {1, 2, 4, 6});
}

TEST_F(Interpreter, OrderIsStableAndNanIsExtreme) {
  const Value x = list(F32, {0, NAN, -0.0, kInf, NAN, -1});
  expect(b.sort(x, false, 6), {5, 0, 2, 3, 1, 4});
  expect(b.sort(x, true, 5), {1, 4, 3, 0, 2});
  expect(b.arg_reduce(x, 0, false), {1});
  expect(b.arg_reduce(x, 0, true, true), {4});
  expect(b.nonzero(b.eq(x, 0)), {0, 2});
}

TEST_F(Interpreter, Suppression) {
  const Value boxes = tensor(F32, {1, 4, 4}, {0, 0, 2, 2, 0, 0, 2, 1, 0, 0, 2, 1.5, 5, 5, 6, 6});
  const Value all = b.full(Bool, {1, 4}, 1);
  expect(b.suppress(boxes, all, b.scalar(F32, 0.5), b.size(9)), {1, 1, 0, 1});
  expect(b.suppress(boxes, all, b.scalar(F32, -1), b.size(9)), {1, 0, 0, 1});
  expect(b.suppress(boxes, tensor(Bool, {1, 4}, {0, 1, 1, 1}), b.scalar(F32, 0.9), b.size(2)), {0, 1, 1, 0});
}

TEST_F(Interpreter, Trees) {
  ir::Forest forest{.roots = {0, 2}, .targets = 3, .combine = Reduction::Max};
  forest.nodes = {
      {ir::Forest::Test::Lt, 0, 1, true, 1, 2}, {.votes = {{0, -1}, {1, -5}}}, {.votes = {{0, -2}}}};
  expect(b.tree_ensemble(tensor(F32, {2, 1}, {NAN, 1}), std::make_shared<ir::Forest>(forest)),
         {-1, -5, 0, -2, 0, 0});
}

TEST_F(Interpreter, LoopsStopEarlyAndPadWithZeros) {
  const auto doubling = [&](int64_t capacity) {
    return b.loop(b.size(9), b.scalar(Bool, 1), {b.size(1)}, capacity, [&](const ir::Values& p) {
      return ir::Values{b.lt(p[1], 4), b.mul(p[1], 2), b.add(p[0], p[1])};
    });
  };
  const ir::Values results = doubling(5);
  expect(results[0], {3});
  expect(results[1], {8});
  expect(results[2], {1, 3, 6, 0, 0});
  EXPECT_THAT([&] { value_of(doubling(2)[2]); }, ThrowsMessage<Error>(HasSubstr("bound of 2")));
}

TEST_F(Interpreter, SizesComeFromTheInputsAndAreChecked) {
  const ir::Dim n = b.free_symbol("n", 1, 4);
  const Value x = b.input("x", {F32, {n}});
  const Value last = b.size(b.slice(x, 0, 1, 1).dim(0) + n);
  EXPECT_EQ(value_of(last, {Tensor::zeros(F32, {3})}).as_int(0), 4);
  EXPECT_THAT([&] { value_of(last, {Tensor::zeros(F32, {1})}); },
              ThrowsMessage<Error>(HasSubstr("do not fit")));
  EXPECT_THAT([&] { value_of(last, {Tensor::zeros(F32, {5})}); },
              ThrowsMessage<Error>(HasSubstr("range of 1 to 4")));
  EXPECT_THAT([&] { value_of(last, {Tensor::zeros(I32, {3})}); },
              ThrowsMessage<Error>(HasSubstr("found i32[3]")));
}

}  // namespace
}  // namespace mlpk::eval
