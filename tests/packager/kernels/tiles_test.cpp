// The blocked kernels at sizes under, at and over their tiles, blocks and parts, which random graphs are too
// small to reach. Results must not depend on the number of threads.
#include <gtest/gtest.h>

#include <cmath>

#include "packager/eval/interpreter.h"
#include "packager/ir/builder.h"
#include "tests/packager/compile/compiled.h"
#include "tests/packager/compile/random.h"
#include "tests/packager/public_module.h"

namespace mlpk::testing {
namespace {

using ir::Dim;
using ir::Value;
using enum DType;

// The data are eighths, so plain sums of products are exact in any order.
constexpr double kExact = 0;

class Tiles : public ::testing::Test {
 protected:
  Value input(ir::Shape shape) {
    return b.input(std::to_string(graph.signature.inputs.size()), {F32, std::move(shape)});
  }
  Value weights(const Extents& shape) { return b.constant(random.tensor(F32, shape)); }
  void output(Value value) { b.output(std::to_string(graph.signature.outputs.size()), value); }

  Value conv(Value x, int64_t taps, int64_t filters, int64_t stride, int64_t padding) {
    const auto extent = [&](int axis) { return floor_div(x.dim(axis) + 2 * padding - taps, stride) + 1; };
    const Value w = weights({taps, taps, x.dim(3).upper(), filters});
    const Value y = b.conv(x, w, {{stride, stride}, {1, 1}, {padding, padding}}, 1, {extent(1), extent(2)});
    return b.max(b.add(y, weights({filters})), -1);
  }

  // Every step must be the named kernel. Each of `sizes` is tried as the free dimension.
  void check(std::string_view kernel, double tolerance, const Extents& sizes = {0}) {
    const target::Target target = runnable_target();
    const emit::TargetCode code = compile(public_module(graph), target, {.prefix = "test"});
    for (const lower::StepInfo& step : code.functions[0].steps)
      EXPECT_TRUE(step.kernel.starts_with(kernel)) << step.kernel;

    const ir::Graph* const only = &graph;
    const Compiled compiled({&only, 1}, target);
    for (const int64_t size : sizes) {
      std::vector<Tensor> inputs;
      for (const ir::Port& port : graph.signature.inputs) {
        Extents shape;
        for (const Dim& dim : port.type.shape) shape.push_back(dim.evaluate({&size, 1}));
        inputs.push_back(random.tensor(port.type.dtype, shape));
      }
      const std::vector<Tensor> expected = eval::run(graph, inputs);
      std::vector<Extents> shapes(expected.size());
      std::ranges::transform(expected, shapes.begin(), &Tensor::shape);
      for (uint32_t variant = 0; variant < target.variants.size(); ++variant) {
        const Outcome alone = compiled.run(0, inputs, shapes, {variant, 1, false});
        const Outcome shared = compiled.run(0, inputs, shapes, {variant, 3, true});
        ASSERT_EQ(alone.status, MLPK_OK);
        for (size_t i = 0; i < expected.size(); ++i) {
          SCOPED_TRACE(target.variants[variant].name + ", output " + std::to_string(i) + ", size " +
                       std::to_string(size));
          EXPECT_EQ(difference(alone.outputs[i], expected[i], tolerance), "");
          EXPECT_TRUE(shared.outputs[i] == alone.outputs[i]);
        }
      }
    }
  }

  ir::Graph graph;
  ir::Builder b{graph};
  Random random{7};
};

TEST_F(Tiles, ProductsOfEverySizeAroundATile) {
  const Dim rows = b.free_symbol("rows", 0, 130);
  for (const int64_t columns : {15, 64, 81}) output(b.matmul(input({rows, 33}), weights({33, columns})));
  output(b.matmul(input({2, rows, 40}), b.transpose(input({2, rows, 40}), {0, 2, 1})));
  output(b.matmul(input({2, rows, rows}), input({2, rows, 24})));
  check("matmul", kExact, {0, 1, 5, 6, 7, 14, 15, 47, 48, 49, 113, 130});
}

TEST_F(Tiles, DeepProductsInParts) {
  output(b.matmul(input({b.free_symbol("rows", 1, 60), 4200}), weights({4200, 70})));
  output(b.matmul(input({23, 4099}), weights({4099, 64})));  // a prime depth has no parts
  check("matmul", kExact, {1, 37, 60});
}

TEST_F(Tiles, DeepAndWideConvolutions) {
  output(conv(input({1, 9, 9, 500}), 3, 70, 2, 1));
  output(conv(input({2, 9, 5, 4200}), 1, 64, 2, 0));
  output(conv(input({1, 4, 700, 5}), 3, 20, 1, 1));
  output(conv(b.move_axis(input({1, 3, 11, 61}), 1, -1), 7, 24, 2, 3));
  check("conv", kExact);
}

// Its transforms round, on sums whose terms reach the hundreds.
constexpr double kWinogradError = 5e-4;

TEST_F(Tiles, WinogradOnLargeAndSmallMaps) {
  const Dim size = b.free_symbol("size", 1, 30);
  output(conv(input({1, size, size, 32}), 3, 48, 1, 1));
  output(conv(input({2, 29, 22, 35}), 3, 70, 1, 0));
  output(conv(input({1, 9, 10, 64}), 3, 64, 1, 1));
  check("winograd", kWinogradError, {1, 4, 5, 30});
}

TEST_F(Tiles, WinogradWithDilation) {
  const auto dilated = [&](Value x, int64_t down, int64_t across, int64_t padding) {
    const ir::Shape extents = {x.dim(1) + 2 * (padding - down), x.dim(2) + 2 * (padding - across)};
    const Value w = weights({3, 3, x.dim(3).upper(), 48});
    output(b.add(b.conv(x, w, {{1, 1}, {down, across}, {padding, padding}}, 1, extents), weights({48})));
  };
  const Dim size = b.free_symbol("size", 1, 24);
  dilated(input({1, size, size, 48}), 3, 3, 3);
  dilated(input({2, 25, 33, 50}), 1, 4, 0);
  dilated(input({1, 15, 17, 64}), 2, 1, 1);
  dilated(input({1, 16, 16, 64}), 8, 8, 8);
  check("winograd", kWinogradError, {1, 2, 13, 24});
}

TEST_F(Tiles, WinogradAlongOneAxis) {
  const auto line = [&](Value x, int64_t taps, int64_t filters, int64_t dilation, int64_t before) {
    const Value w = weights({taps, x.dim(2).upper(), filters});
    const Dim length = x.dim(1) + 2 * before - (taps - 1) * dilation;
    output(b.add(b.conv(x, w, {{1}, {dilation}, {before}}, 1, {length}), weights({filters})));
  };
  const Dim size = b.free_symbol("size", 1, 1100);
  line(input({1, size, 32}), 7, 48, 1, 3);
  line(input({2, size, 35}), 11, 70, 5, 25);
  line(input({1, size, 96}), 3, 96, 3, 3);
  line(input({1, 403, 40}), 8, 33, 2, 0);
  line(input({1, 999, 64}), 5, 64, 1, 4);
  check("winograd", kWinogradError, {1, 2, 20, 21, 97, 384, 961, 1100});
}

TEST_F(Tiles, AttentionWithMasksAndSharedKeys) {
  const Dim length = b.free_symbol("length", 1, 100);
  const auto attend = [&](const Dim& queries, const Dim& keys, int64_t key_heads, int64_t depth) {
    const Value q = b.transpose(input({queries, 3, depth}), {1, 0, 2});
    const Value k = b.transpose(input({keys, key_heads, depth}), {1, 2, 0});
    const Value hidden = b.input("mask" + std::to_string(depth), {Bool, {3, queries, keys}});
    const Value p = b.softmax(b.select(hidden, -HUGE_VAL, b.mul(b.matmul(q, k), 0.25)), -1);
    output(b.matmul(b.select(b.eq(p, p), p, 0), input({key_heads, keys, depth + 4})));
  };
  attend(length, length, 3, 32);
  attend(50, 67, 1, 13);
  check("attention", 1e-5, {1, 16, 23, 24, 25, 65, 100});
}

TEST_F(Tiles, AttentionOverValuesThatOutgrowTheCache) {
  const Dim keys = b.free_symbol("keys", 1, 20000);
  const Value p = b.softmax(b.mul(b.matmul(input({2, 31, 8}), input({2, 8, keys})), 0.25), -1);
  output(b.matmul(p, input({2, keys, 70})));
  check("attention", 1e-5, {1, 1023, 1024, 1025, 2048, 4097, 9001});
}

}  // namespace
}  // namespace mlpk::testing
