// Faults that today's compiler does not have are put into the code's generator, and must be traced to their
// node.
#include "packager/check/check.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "formats/package/test_vector.h"
#include "packager/passes/rewrite.h"

namespace mlpk::check {
namespace {

using ir::Value;
using Cause = Departure::Cause;
using ::testing::HasSubstr;
using enum DType;

// Each primitive of the node gives 1% too much.
ir::Graph spoiled(const ir::Graph& graph, const std::string& origin) {
  return passes::rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    if (node.origin != origin || inputs.empty() || !is_float(node.types[0].dtype)) return Value();
    return b.mul(b.add(node.op, inputs, node.types).result(), 1.01);
  });
}

Generator spoiling(const std::string& origin) {
  return [origin](const ir::Graph& graph, const target::Target& target, const CompileOptions& options) {
    return generate(spoiled(graph, origin), target, options);
  };
}

class Check : public ::testing::Test {
 protected:
  Tensor random(const Extents& shape) {
    return seeded_tensor(F32, {.shape = shape, .seed = ++seed, .low = -1, .high = 1});
  }

  Value layers(Value x, int count) {
    for (int i = 0; i < count; ++i) {
      b.set_origin(fmt::format("dense{}", i));
      x = b.matmul(x, b.constant(random({8, 8})));
      b.set_origin(fmt::format("tanh{}", i));
      x = b.unary(ir::Fn::Tanh, x);
    }
    return x;
  }

  std::optional<Departure> departure(Generator generator) {
    const Tolerance tolerance = {.share = 1e-3};
    const Settings settings{
        {target::find_target("native")}, {.prefix = "test"}, tolerance, tolerance, 1, std::move(generator)};
    return check_graph(graph, {{random({2, 8})}}, settings).departure;
  }

  int64_t seed = 0;
  ir::Graph graph;
  ir::Builder b{graph};
  Value input = b.input("x", {F32, {2, 8}});
};

TEST_F(Check, FindsAWrongNodeThatNoOutputShows) {
  const Value scores = layers(input, 2);
  b.set_origin("label");
  b.output("label", b.arg_reduce(scores, 1, true));
  EXPECT_FALSE(departure(generate));

  const Departure found = departure(spoiling("tanh1")).value_or(Departure{});
  EXPECT_EQ(found.node, "tanh1");
  EXPECT_EQ(found.cause, Cause::Wrong);
  EXPECT_EQ(found.output, "");
}

TEST_F(Check, FindsAFaultThatOnlyAFusedKernelHas) {
  b.output("y", layers(input, 4));
  const auto faulty = [](const ir::Graph& source, const target::Target& target,
                         const CompileOptions& options) {
    const emit::TargetCode code = generate(source, target, options);
    const std::vector<std::string> fused = {"dense2", "tanh2"};
    const bool is_fused = std::ranges::count(code.functions[0].steps, fused, &lower::StepInfo::nodes) > 0;
    return is_fused ? generate(spoiled(source, "tanh2"), target, options) : code;
  };
  const Departure found = departure(faulty).value_or(Departure{});
  EXPECT_EQ(found.node, "tanh2");
  EXPECT_EQ(found.cause, Cause::Fusion);
  EXPECT_EQ(found.cure, "fuse");
  EXPECT_THAT(found.output, HasSubstr("\"y\""));
}

TEST_F(Check, LooksIntoALoop) {
  const Value last = b.repeat(3, {input}, [&](const ir::Values& parameters) {
    const Value next = layers(parameters[1], 2);
    b.set_origin("loop");
    return ir::Values{next};
  })[0];
  b.output("y", last);
  const Departure found = departure(spoiling("dense1")).value_or(Departure{});
  EXPECT_EQ(found.node, "dense1");
  EXPECT_EQ(found.place, "in trip 1 of \"loop\"");
}

TEST_F(Check, NoticesCodeThatFails) {
  b.output("y", layers(input, 1));
  const auto failing = [](const ir::Graph& source, const target::Target& target,
                          const CompileOptions& options) {
    emit::TargetCode code = generate(source, target, options);
    std::string& bodies = code.sources.back().text;
    bodies.replace(bodies.rfind("MLPK_OK"), 7, "MLPK_ERROR_INDEX");
    return code;
  };
  EXPECT_THAT(departure(failing).value_or(Departure{}).detail, HasSubstr("the call fails"));
}

}  // namespace
}  // namespace mlpk::check
