// What random graphs seldom or never reach: calls that fail, and large sorts and forests.
#include <gtest/gtest.h>

#include "formats/base/error.h"
#include "packager/eval/interpreter.h"
#include "packager/ir/builder.h"
#include "tests/packager/compile/compiled.h"
#include "tests/packager/compile/random.h"

namespace mlpk::testing {
namespace {

using ir::Dim;
using ir::Value;
using enum DType;

class Kernels : public ::testing::Test {
 protected:
  // On every variant, with the guard pages on either side, on one thread and on several.
  void each_run(const std::vector<Tensor>& inputs, const std::vector<Extents>& shapes,
                const std::function<void(const Outcome&)>& check) {
    const ir::Graph* const only = &graph;
    if (!compiled) compiled.emplace(std::span(&only, 1), target);
    for (uint32_t variant = 0; variant < target.variants.size(); ++variant) {
      for (const uint32_t threads : {1, 3}) {
        for (const bool guard_start : {false, true})
          check(compiled->run(0, inputs, shapes, {variant, threads, guard_start}));
      }
    }
  }

  void expect_agreement(const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> expected = eval::run(graph, inputs);
    std::vector<Extents> shapes;
    for (const Tensor& output : expected) shapes.push_back(output.shape());
    each_run(inputs, shapes, [&](const Outcome& outcome) {
      ASSERT_EQ(outcome.status, MLPK_OK);
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_EQ(difference(outcome.outputs[i], expected[i], 0), "") << i;
    });
  }

  void expect_status(int status, const std::vector<Tensor>& inputs, const std::vector<Extents>& shapes) {
    EXPECT_THROW(eval::run(graph, inputs), Error);
    each_run(inputs, shapes, [&](const Outcome& outcome) { EXPECT_EQ(outcome.status, status); });
  }

  // The graph takes f32[n, 19] and `count` indices into its rows. A bad one stands first or last.
  void expect_indices_checked(DType dtype, int64_t count, const std::function<Extents(int64_t n)>& shape) {
    for (const int64_t n : {0, 1, 5}) {
      const Tensor data = random.tensor(F32, {n, 19});
      if (n > 0) expect_agreement({data, random.indices(dtype, {count}, n)});
      for (const int64_t bad :
           {n, -n - 1, int64_t{1} << 30, min_value(dtype), static_cast<int64_t>(max_value(dtype))}) {
        Tensor indices = Tensor::zeros(dtype, {count});
        indices.set_int(bad % 2 == 0 ? 0 : count - 1, bad);
        expect_status(MLPK_ERROR_INDEX, {data, indices}, {shape(n)});
      }
    }
  }

  Value rows() { return b.input("data", {F32, {b.free_symbol("n", 0, 5), 19}}); }

  ir::Graph graph;
  ir::Builder b{graph};
  Random random{1};
  target::Target target = runnable_target();
  std::optional<Compiled> compiled;
};

TEST_F(Kernels, GatherChecksItsIndicesOnEveryThread) {
  const Value data = rows();
  b.output("y", b.max(b.take(data, b.input("indices", {I64, {25'000}}), 0), 0));
  expect_indices_checked(I64, 25'000, [](int64_t) { return Extents{25'000, 19}; });
}

TEST_F(Kernels, GatherChecksItsIndicesInsideAReduction) {
  const Value columns = b.transpose(rows(), {1, 0});
  b.output("y", b.reduce(ir::Reduction::Max, b.take(columns, b.input("indices", {I32, {21}}), 1), {1}));
  expect_indices_checked(I32, 21, [](int64_t) { return Extents{19, 1}; });
}

TEST_F(Kernels, GatherThroughATransposeKeepsEachIndexOnItsAxis) {
  const Value data = b.transpose(b.input("data", {F32, {5, 2, 5}}), {2, 1, 0});
  const ir::Values indices = {b.input("first", {I64, {3, 4, 1}}), b.input("last", {I32, {3, 4, 1}})};
  b.output("y", b.gather(data, {ir::kIndexed, 2, ir::kIndexed}, indices, {3, 4, 2}));
  expect_agreement(
      {random.tensor(F32, {5, 2, 5}), random.indices(I64, {3, 4, 1}, 5), random.indices(I32, {3, 4, 1}, 5)});
}

TEST_F(Kernels, ScatterChecksItsIndices) {
  const Value data = rows();
  const Value indices = b.unsqueeze(b.input("indices", {I64, {7}}), 1);
  b.output("y", b.scatter(data, {ir::kIndexed, 1}, {indices}, b.full(F32, {7, 19}, 1), ir::Reduction::Sum));
  expect_indices_checked(I64, 7, [](int64_t n) { return Extents{n, 19}; });
}

TEST_F(Kernels, SizesFromDataAreHeldToTheirBounds) {
  const Value given = b.input("given", {I64, {3}});
  const auto item = [&](int i) { return b.slice(given, 0, i, 1); };
  b.output("counted", b.iota(b.bind(item(0), "count", 0, 4)));
  b.output("sliced", b.slice(b.iota(6), 0, b.bind(item(1), "start", 0, 9), 2));
  const Value always = b.scalar(Bool, 1);
  b.output("trips",
           b.loop(item(2), always, {}, 3, [&](const ir::Values& p) { return ir::Values{always, p[0]}; })[1]);

  const auto inputs = [](const Extents& values) { return std::vector{Tensor::from_ints(I64, {3}, values)}; };
  expect_agreement(inputs({4, 4, 3}));
  expect_status(MLPK_ERROR_BOUND, inputs({5, 4, 3}), {{4}, {2}, {3}});
  expect_status(MLPK_ERROR_BOUND, inputs({-1, 4, 3}), {{4}, {2}, {3}});
  expect_status(MLPK_ERROR_SHAPE, inputs({4, 5, 3}), {{4}, {2}, {3}});
  expect_status(MLPK_ERROR_BOUND, inputs({4, 4, 4}), {{4}, {2}, {3}});
}

TEST_F(Kernels, LongRowsSortStablyInEveryType) {
  std::vector<Tensor> inputs;
  for (const DType dtype : {F32, F64, I64, U64, I16, Bool}) {
    const Value x = b.input(std::string(name(dtype)), {dtype, {4, 3000}});
    inputs.push_back(random.tensor(dtype, {4, 3000}, true));
    for (const int count : {100, 3000}) {
      b.output(fmt::format("{}_{}", name(dtype), count), b.sort(x, random.one_in(2), count));
    }
  }
  expect_agreement(inputs);
}

TEST_F(Kernels, ForestsOfEveryLayout) {
  constexpr int64_t kFeatures = 6;
  constexpr int64_t kWide = 1 << 20;  // leaves too few bits for the children in a 32-bit node
  const Value x = b.input("x", {F32, {200, kFeatures}});
  for (const int targets : {1, 10, 33, 80}) {
    for (const int depth : {4, 12}) {
      const Value typed = b.cast(x, targets == 33 && depth == 4 ? F64 : F32);
      b.output(fmt::format("y{}_{}", targets, depth),
               b.tree_ensemble(typed, random.forest(kFeatures, 19, depth, targets)));
    }
  }
  const auto forest = random.forest(kFeatures, 19, 12, 3);
  for (ir::Forest::Node& node : forest->nodes) node.feature += kWide;
  b.output("wide", b.tree_ensemble(b.pad(b.slice(x, 0, 0, 3), {0, kWide}, {0, 0}, 0.0), forest));
  expect_agreement({random.tensor(F32, {200, kFeatures}, true)});
}

}  // namespace
}  // namespace mlpk::testing
