// What the passes over a module do to functions and their callers, and what the verifier says of calls.
#include <gmock/gmock.h>

#include "formats/base/error.h"
#include "packager/eval/interpreter.h"
#include "packager/ir/builder.h"
#include "packager/ir/verifier.h"
#include "packager/passes/passes.h"

namespace mlpk {
namespace {

using ir::Builder;
using ir::FunctionPtr;
using ir::Values;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using enum ir::Convention;

const ir::Type kPair = {DType::F32, {2}};

// A function of `count` pairs of floats.
FunctionPtr function(const std::string& name, ir::Convention convention, int count,
                     const std::function<Values(Builder&, const Values&)>& body) {
  ir::Graph graph;
  Builder b(graph);
  Values inputs;
  for (int i = 0; i < count; ++i)
    inputs.push_back(b.input(std::string(1, static_cast<char>('a' + i)), kPair));
  int outputs = 0;
  for (const ir::Value value : body(b, inputs))
    b.output(std::string(1, static_cast<char>('x' + outputs++)), value);
  return define_function(name, convention, std::move(graph));
}

FunctionPtr in_c(int inputs, int outputs) {
  ir::Graph graph;
  graph.signature.inputs.assign(inputs, {"in", kPair});
  graph.signature.outputs.assign(outputs, {"out", kPair});
  return std::make_shared<const ir::Function>(
      ir::Function{"c", Extern, std::make_shared<const ir::Graph>(std::move(graph))});
}

Tensor pair(double first, double second) { return Tensor::from_doubles(DType::F32, {2}, {{first, second}}); }

// "name/INPUTS/OUTPUTS" for each function.
std::vector<std::string> outline(const ir::Module& module) {
  verify(module);
  std::vector<std::string> lines;
  for (const FunctionPtr& one : module.functions)
    lines.push_back(
        fmt::format("{}/{}/{}", one->name, one->signature().inputs.size(), one->signature().outputs.size()));
  return lines;
}

std::vector<double> run_last(const ir::Module& module, const std::vector<Tensor>& inputs) {
  return eval::run(*module.functions.back()->graph, inputs).at(0).to_doubles();
}

FunctionPtr scale(const std::string& name, double by) {
  return function(name, Internal, 1, [&](Builder& b, const Values& in) { return Values{b.mul(in[0], by)}; });
}

FunctionPtr product() {
  return function("product", Internal, 2,
                  [](Builder& b, const Values& in) { return Values{b.mul(in[0], in[1])}; });
}

TEST(Prune, FollowsWhatIsUnusedThroughCalleesAndCallers) {
  const FunctionPtr source = scale("source", 3);
  const FunctionPtr both = function("both", Internal, 2, [&](Builder& b, const Values& in) {
    return Values{b.add(in[0], 1), b.call(source, {in[1]})[0]};
  });
  const FunctionPtr first =
      function("first", Internal, 2, [](Builder& b, const Values& in) { return Values{b.mul(in[0], 2)}; });
  const FunctionPtr top = function(
      "top", Typed, 2, [&](Builder& b, const Values& in) { return b.call(first, b.call(both, in)); });

  const ir::Module pruned = passes::sweep(passes::prune(ir::module_of({top}), {}), {});
  EXPECT_THAT(outline(pruned), ElementsAre("both/1/1", "first/1/1", "top/2/1"));
  EXPECT_THAT(run_last(pruned, {pair(1, 2), pair(9, 9)}), ElementsAre(4, 6));
}

TEST(Prune, KeepsAnOutputThatAnyCallerReads) {
  const FunctionPtr three = function("three", Internal, 1, [](Builder& b, const Values& in) {
    return Values{b.add(in[0], 1), b.add(in[0], 2), b.add(in[0], 3)};
  });
  const auto reader = [&](int index) {
    return function("reader", Typed, 1,
                    [&](Builder& b, const Values& in) { return Values{b.call(three, in)[index]}; });
  };
  const ir::Module pruned = passes::prune(ir::module_of({reader(0), reader(2)}), {});
  EXPECT_THAT(outline(pruned), ElementsAre("three/1/2", "reader/1/1", "reader/1/1"));
  EXPECT_THAT(run_last(pruned, {pair(1, 2)}), ElementsAre(4, 5));
}

TEST(Passes, LeaveExternCallsAndTheirSignaturesAlone) {
  const FunctionPtr c = in_c(2, 2);
  const FunctionPtr inner = function("inner", Internal, 1, [&](Builder& b, const Values& in) {
    return b.call(c, {in[0], b.constant(pair(1, 2))});
  });
  const FunctionPtr top = function("top", Typed, 1, [&](Builder& b, const Values& in) {
    b.call(inner, in);
    return in;
  });
  const ir::Module module =
      passes::sweep(passes::prune(passes::specialise(ir::module_of({top}), {}), {}), {});
  EXPECT_THAT(outline(module), ElementsAre("c/2/2", "inner/1/0", "top/1/1"));
  EXPECT_EQ(module.functions[0], c);
}

TEST(Specialise, MakesOneCopyForEachSetOfConstants) {
  const FunctionPtr callee = product();
  const FunctionPtr top = function("top", Typed, 1, [&](Builder& b, const Values& in) {
    ir::Value value = b.call(callee, {in[0], in[0]})[0];
    for (const double by : {2, 3, 2}) value = b.call(callee, {value, b.constant(pair(by, -by))})[0];
    return Values{value};
  });
  const ir::Module fast = passes::specialise(ir::module_of({top}), {});
  EXPECT_THAT(outline(fast), ElementsAre("product/2/1", "product/1/1", "product/1/1", "top/1/1"));
  EXPECT_THAT(run_last(fast, {pair(1, 2)}), ElementsAre(12, -48));
  EXPECT_THAT(outline(passes::specialise(ir::module_of({top}), {.optimize_size = true})),
              ElementsAre("product/2/1", "top/1/1"));
}

TEST(Specialise, PassesAConstantDownThroughCalls) {
  const FunctionPtr callee = product();
  const FunctionPtr middle =
      function("middle", Internal, 2, [&](Builder& b, const Values& in) { return b.call(callee, in); });
  const FunctionPtr top = function("top", Typed, 1, [&](Builder& b, const Values& in) {
    return b.call(middle, {b.constant(pair(5, 7)), in[0]});
  });
  const ir::Module module = passes::specialise(ir::module_of({top}), {});
  EXPECT_THAT(outline(module), ElementsAre("product/1/1", "middle/1/1", "top/1/1"));
  EXPECT_THAT(run_last(module, {pair(1, 2)}), ElementsAre(5, 14));
}

TEST(Merge, JoinsEqualFunctionsAndThenTheirCallers) {
  const auto through = [](const FunctionPtr& callee, ir::Convention convention) {
    return function("via_" + callee->name, convention, 1,
                    [&](Builder& b, const Values& in) { return b.call(callee, in); });
  };
  const auto top = [&](const FunctionPtr& leaf) { return through(through(leaf, Internal), Typed); };
  const ir::Module merged =
      passes::merge(ir::module_of({top(scale("a", 2)), top(scale("b", 3)), top(scale("c", 2))}), {});
  EXPECT_THAT(outline(merged), ElementsAre("a/1/1", "via_a/1/1", "via_via_a/1/1", "b/1/1", "via_b/1/1",
                                           "via_via_b/1/1", "via_via_c/1/1"));
  EXPECT_THAT(run_last(merged, {pair(1, 2)}), ElementsAre(2, 4));
}

TEST(Merge, TellsOperandsApart) {
  const auto difference = [](int first) {
    return function("sub", Internal, 2,
                    [&](Builder& b, const Values& in) { return Values{b.sub(in[first], in[1 - first])}; });
  };
  EXPECT_THAT(outline(passes::merge(ir::module_of({difference(0), difference(1), difference(0)}), {})),
              ElementsAre("sub/2/1", "sub/2/1"));
}

TEST(Verifier, RejectsACallOfAnEntryPointOrWithTheWrongTypes) {
  const auto verify_call = [](const FunctionPtr& callee) {
    verify(*function("top", Typed, 1, [&](Builder& b, const Values& in) {
              return results(b.add(ir::Call{callee}, in, {kPair}));
            })->graph);
  };
  const FunctionPtr entry = function("entry", Typed, 1, [](Builder& /*b*/, const Values& in) { return in; });
  verify_call(scale("f", 2));
  EXPECT_THAT([&] { verify_call(entry); }, ThrowsMessage<InternalError>(HasSubstr("typed function entry")));
  EXPECT_THAT([&] { verify_call(product()); }, ThrowsMessage<InternalError>(HasSubstr("wrong types")));
}

TEST(Verifier, RejectsACalleeThatTheModuleLacks) {
  const FunctionPtr top =
      function("top", Typed, 1, [](Builder& b, const Values& in) { return b.call(scale("f", 2), in); });
  EXPECT_THAT([&] { verify(ir::Module{{top}}); }, ThrowsMessage<InternalError>(HasSubstr("top calls f")));
}

}  // namespace
}  // namespace mlpk
