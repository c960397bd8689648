#include "tests/packager/stages.h"

namespace mlpk {
namespace {

TEST_F(Stages, AResidualBlockIsOneKernelALayerWithNoTransposes) {
  const Value x = b.max(conv(b.input("x", {F32, {1, 3, 9, 9}}), 24, 3), 0);
  const Value y = b.max(b.add(conv(b.max(conv(x, 8), 0), 24), x), 0);
  b.output("y", average(conv(y, 16)));
  EXPECT_THAT(kernels(),
              ElementsAre("conv_add_max", "conv_add_max", "conv_add_add_max", "conv", "reduce_add_div"));
  EXPECT_GT(kernels({.disabled_passes = {"layout"}}).size(), 5);
  EXPECT_GT(kernels({.disabled_passes = {"fuse"}}).size(), 10);
}

TEST_F(Stages, ConstantsAreFoldedAndStoredOnce) {
  const Value x = b.input("x", {F32, {64}});
  const Value w = weights({64});
  b.output("y", b.mul(x, b.unary(Fn::Exp, w)));
  b.output("z", b.add(x, b.unary(Fn::Exp, w)));
  EXPECT_THAT(kernels(), ElementsAre("map_mul", "map_add"));
  EXPECT_EQ(code.weights.size, 64 * 4);
}

TEST_F(Stages, ABroadcastConstantIsNotStoredAtFullSize) {
  b.output("y", b.broadcast(weights({100}), {1000, 100}));
  kernels();
  EXPECT_EQ(code.weights.size, 100 * 4);
}

TEST_F(Stages, ASpelledOutLayerNormIsOneKernel) {
  const Value x = b.input("x", {F32, {7, 96}});
  const Value centered = b.sub(x, b.mean(x, {-1}));
  const Value variance = b.mean(b.apply(Fn::Pow, {centered, 2}), {-1});
  b.output("y", b.mul(b.div(centered, b.unary(Fn::Sqrt, b.add(variance, 1e-5))), weights({96})));
  EXPECT_THAT(kernels(), ElementsAre("normalize_mul"));
}

}  // namespace
}  // namespace mlpk
