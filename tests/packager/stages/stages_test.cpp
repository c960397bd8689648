// What the passes and the plan make of a graph. That the results are right is the property test's business.
#include <gmock/gmock.h>

#include <cmath>

#include "formats/base/error.h"
#include "packager/compile.h"
#include "packager/ir/builder.h"
#include "packager/kir/builder.h"
#include "packager/plan/arena.h"
#include "tests/packager/public_module.h"

namespace mlpk {
namespace {

using ir::Dim;
using ir::Fn;
using ir::Value;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using enum DType;

class Stages : public ::testing::Test {
 protected:
  // No two are alike, so that none are shared.
  Value weights(const Extents& shape) {
    Tensor tensor = Tensor::zeros(F32, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_double(i, std::sin(++count));
    return b.constant(tensor);
  }

  // As an importer writes a padded channels-first convolution, with its bias.
  Value conv(Value x, int64_t filters, int64_t taps = 1) {
    const Value w = weights({taps, taps, x.dim(1).upper(), filters});
    const Value y =
        b.conv(b.move_axis(x, 1, -1), w, {{1, 1}, {1, 1}, {taps / 2, taps / 2}}, 1, {x.dim(2), x.dim(3)});
    return b.add(b.move_axis(y, -1, 1), weights({filters, 1, 1}));
  }

  Value average(Value x) { return b.mean(x, {2, 3}, false); }

  std::vector<std::string> kernels(CompileOptions options = {}) {
    options.prefix = "test";
    code = compile(public_module(graph), target::find_target("x86-64"), options);
    std::vector<std::string> names;
    for (const lower::StepInfo& step : code.functions[0].steps)
      names.push_back(step.kernel.substr(0, step.kernel.rfind('_')));
    return names;
  }

  Value attention(Value& scores) {
    const Dim length = b.free_symbol("length", 1, 512);
    const auto heads = [&](const char* name) {
      return b.transpose(b.input(name, {F32, {length, 4, 32}}), {1, 0, 2});
    };
    const Value queries = heads("q");
    scores = b.mul(b.matmul(queries, b.transpose(heads("k"), {0, 2, 1})), 0.3);
    const Value mixed = b.matmul(b.softmax(scores, -1), heads("v"));
    return b.reshape(b.transpose(mixed, {1, 0, 2}), {length, 128});
  }

  ir::Graph graph;
  ir::Builder b{graph};
  emit::TargetCode code;
  int count = 0;
};

TEST_F(Stages, AResidualBlockIsOneKernelALayerWithNoTransposes) {
  const Value x = b.max(conv(b.input("x", {F32, {1, 3, 9, 9}}), 24, 3), 0);
  const Value y = b.max(b.add(conv(b.max(conv(x, 8), 0), 24), x), 0);
  b.output("y", average(conv(y, 16)));
  EXPECT_THAT(kernels(),
              ElementsAre("conv_add_max", "conv_add_max", "conv_add_add_max", "conv", "reduce_add_div"));
  EXPECT_GT(kernels({.disabled_passes = {"layout"}}).size(), 5);
  EXPECT_GT(kernels({.disabled_passes = {"fuse"}}).size(), 10);
}

TEST_F(Stages, PartsOfAConcatAreComputedInPlace) {
  const Value x = b.input("x", {F32, {5, 32}});
  b.output("y",
           b.concat({b.matmul(x, weights({32, 16})), b.unary(Fn::Tanh, b.matmul(x, weights({32, 48})))}, 1));
  EXPECT_THAT(kernels(), ElementsAre("matmul", "matmul_tanh"));
  EXPECT_EQ(code.functions[0].arena_bytes, 0);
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

TEST_F(Stages, ASpelledOutLayerNormIsOneKernel) {
  const Value x = b.input("x", {F32, {7, 96}});
  const Value centered = b.sub(x, b.mean(x, {-1}));
  const Value variance = b.mean(b.apply(Fn::Pow, {centered, 2}), {-1});
  b.output("y", b.mul(b.div(centered, b.unary(Fn::Sqrt, b.add(variance, 1e-5))), weights({96})));
  EXPECT_THAT(kernels(), ElementsAre("normalize_mul"));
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

TEST_F(Stages, WinogradIsLeftOutForSize) {
  b.output("y", average(conv(conv(b.input("x", {F32, {1, 3, 28, 28}}), 64), 64, 3)));
  EXPECT_THAT(kernels()[1], StartsWith("winograd"));
  const int64_t fast_bytes = code.weights.size;
  EXPECT_THAT(kernels({.optimize_size = true})[1], StartsWith("conv"));
  EXPECT_LT(3 * code.weights.size, fast_bytes);
}

TEST_F(Stages, AMistypedPassGetsASuggestion) {
  b.output("y", b.input("x", {F32, {1}}));
  EXPECT_THAT([&] { kernels({.disabled_passes = {"fsue"}}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("did you mean \"fuse\"")));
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

TEST(KernelIr, UnusedCodeGoesAndScopesAreChecked) {
  kir::Builder code({});
  const kir::Expr out = code.parameter("out", {F32, kir::Type::Form::Pointer});
  const kir::Expr in = code.parameter("in", {F32, kir::Type::Form::ConstPointer});
  code.loop("i", 4, [&](const Dim& i) {
    code.let("unused", in[i]);
    code.when(kir::within(i, 4), [&] { code.assign(out[2 * i], kir::number(F32, 1)); });
  });
  EXPECT_EQ(to_c(code.finish(kir::integer(I32, 0))),
            "(float* restrict out) {\n  for (int64_t i = 0; i < 4; ++i) {\n    out[2*i] = 1.0f;\n  }\n  "
            "return 0;\n}\n");

  kir::Builder leaky({});
  Dim escaped;
  leaky.loop("i", 4, [&](const Dim& i) { escaped = i; });
  EXPECT_THROW(leaky.finish(escaped), InternalError);
}

}  // namespace
}  // namespace mlpk
