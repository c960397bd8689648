#include "packager/plan/arena.h"
#include "tests/packager/stages.h"

namespace mlpk {
namespace {

TEST_F(Stages, PartsOfAConcatAreComputedInPlace) {
  const Value x = b.input("x", {F32, {5, 32}});
  b.output("y",
           b.concat({b.matmul(x, weights({32, 16})), b.unary(Fn::Tanh, b.matmul(x, weights({32, 48})))}, 1));
  EXPECT_THAT(kernels(), ElementsAre("matmul", "matmul_tanh"));
  EXPECT_EQ(code.functions[0].arena_bytes, 0);
}

TEST_F(Stages, EqualLayersShareOneKernelAndTwoBuffers) {
  Value x = b.input("x", {F32, {8, 64}});
  for (int layer = 0; layer < 6; ++layer) x = b.max(b.matmul(x, weights({64, 64})), 0);
  b.output("y", x);
  EXPECT_EQ(kernels().size(), 6);
  EXPECT_EQ(code.functions[0].steps.front().kernel, code.functions[0].steps.back().kernel);
  EXPECT_EQ(code.functions[0].arena_bytes, 2 * 8 * 64 * 4);
  kernels({.disabled_passes = {"reuse"}});
  EXPECT_EQ(code.functions[0].arena_bytes, 5 * 8 * 64 * 4);
}

TEST_F(Stages, AttentionStoresNoScores) {
  Value scores;
  b.output("y", attention(scores));
  EXPECT_THAT(kernels(), ElementsAre(StartsWith("attention")));
  EXPECT_EQ(code.functions[0].arena_bytes, 0);
}

TEST_F(Stages, ScoresThatAreUsedElsewhereAreStored) {
  Value scores;
  b.output("y", attention(scores));
  b.output("scores", scores);
  EXPECT_THAT(kernels(), ElementsAre("matmul_mul", "softmax", "matmul"));
}

TEST_F(Stages, TheArenaStaysNearWhatIsAliveAndTheVerifierSeesAnOverlap) {
  Value x = b.input("x", {F32, {64, 16}});
  ir::Values skips;
  for (const int64_t width : {256, 48, 160, 32})
    skips.push_back(x = b.matmul(x, weights({x.dim(1).upper(), width})));
  for (; !skips.empty(); skips.pop_back()) {
    x = b.add(b.matmul(x, weights({x.dim(1).upper(), skips.back().dim(1).upper()})), skips.back());
  }
  b.output("y", x);
  plan::Plan plan = plan::make_plan(graph, {});
  EXPECT_GE(plan.arena_bytes, plan::peak_bytes(plan));
  EXPECT_LE(plan.arena_bytes * 5, plan::peak_bytes(plan) * 6);
  verify(plan);
  for (plan::Buffer& buffer : plan.buffers) buffer.position = 0;
  EXPECT_THROW(verify(plan), InternalError);
}

}  // namespace
}  // namespace mlpk
