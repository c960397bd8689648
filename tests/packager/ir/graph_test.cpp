#include <gmock/gmock.h>

#include "formats/base/error.h"
#include "packager/ir/builder.h"
#include "packager/ir/verifier.h"

namespace mlpk::ir {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Graphs : public ::testing::Test {
 protected:
  int count_requires() const {
    int count = 0;
    walk(graph.body, [&](const Node& node) { count += node.as<Require>() != nullptr ? 1 : 0; });
    return count;
  }

  void expect_rejected(const char* reason) const {
    EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<InternalError>(HasSubstr(reason)));
  }

  Graph graph;
  Builder b{graph};
  const Dim n = b.free_symbol("n", 1, 8);
  const Value x = b.input("x", {DType::F32, {2, 3}});
  const Value rows = b.input("rows", {DType::F32, {n, 3}});
  const Value ids = b.input("ids", {DType::I64, {4}});
  const Value flag = b.input("flag", {DType::Bool, {}});
};

TEST_F(Graphs, OperandsThatDoNotFitAreTheModelsError) {
  const Value image = b.full(DType::F32, {1, 5, 4}, 0);
  const auto giving = [&](Value value) { return b.region({}, [&](const Values&) { return Values{value}; }); };
  const std::vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { b.add(x, b.transpose(x, {1, 0})); }, "broadcast"},
      {[&] { b.add(x, b.cast(x, DType::I32)); }, "f32 and i32"},
      {[&] { b.unary(Fn::Exp, ids); }, "exp is not defined for i64"},
      {[&] { b.select(x, x, x); }, "must be bool"},
      {[&] { b.bitcast(x, DType::I64); }, "sizes differ"},
      {[&] { b.reshape(x, {7}); }, "element counts"},
      {[&] { b.squeeze(x, 0); }, "squeezed axis"},
      {[&] { b.transpose(x, {0, 0}); }, "each axis"},
      {[&] { b.softmax(x, 2); }, "axis 2 does not exist"},
      {[&] { b.slice(x, 1, 2, 2); }, "slice"},
      {[&] { b.pad(x, {-2, 0}, {-1, 0}, 0.0); }, "size of an axis"},
      {[&] { b.concat({x, ids}, 0); }, "cannot be concatenated"},
      {[&] { b.take(x, x, 0); }, "must be integers"},
      {[&] { b.matmul(x, x); }, "inner sizes"},
      {[&] { b.conv(image, b.full(DType::F32, {1, 2, 3}, 0), {{1}, {1}, {0}}, 2, {5}); }, "2 groups"},
      {[&] { b.pool(Reduction::Max, image, {1}, {{0}, {1}, {0}}, {5}); }, "must be positive"},
      {[&] { b.sort(x, false, 4); }, "count to select"},
      {[&] { b.full(DType::F32, {1 << 30, 1 << 30}, 0); }, "too large"},
      {[&] { b.if_else(flag, giving(x), giving(ids)); }, "branches give"},
  };
  for (const auto& [build, message] : cases) EXPECT_THAT(build, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST_F(Graphs, OnlySizesThatMayNotFitAreCheckedAtRunTime) {
  EXPECT_EQ(b.reshape(rows, {3, n}).shape(), (Shape{3, n}));
  EXPECT_EQ(b.slice(rows, 0, n - 1, 1).shape(), (Shape{1, 3}));
  EXPECT_EQ(count_requires(), 0);
  EXPECT_EQ(b.add(rows, x).shape(), x.shape());
  EXPECT_GT(count_requires(), 0);
  verify(graph);
}

TEST_F(Graphs, AChainOfHalvesIsRoundedOnce) {
  const Value half = b.cast(x, DType::F16);
  const Value result = b.mul(b.add(half, half), half);
  EXPECT_EQ(result.dtype(), DType::F16);
  EXPECT_NE(result.input(0).input(0).as<Elementwise>(), nullptr);
}

TEST_F(Graphs, VerifierRejectsAValueOutsideItsRegion) {
  Value inner;
  const auto body = [&](const Values&) { return Values{inner = b.add(x, 1)}; };
  b.if_else(flag, b.region({}, body), b.region({}, body));
  verify(graph);
  b.add(inner, 1);
  expect_rejected("value outside its scope");
}

TEST_F(Graphs, VerifierRejectsASymbolOutsideItsRegion) {
  Dim inner;
  const auto body = [&](const Values&) {
    inner = b.bind(flag, "count", 0, 1);
    return Values{x};
  };
  b.if_else(flag, b.region({}, body), b.region({}, body));
  b.iota(inner);
  expect_rejected("symbol outside its scope");
}

TEST_F(Graphs, VerifierRejectsWrongTypes) {
  b.add(Transpose{{1, 0}}, {x}, {x.type()});
  expect_rejected("wrong types");
}

TEST_F(Graphs, VerifierRejectsAWrongSignature) {
  b.output("y", x);
  graph.signature.outputs[0].type.dtype = DType::F64;
  expect_rejected("signature");
}

}  // namespace
}  // namespace mlpk::ir
