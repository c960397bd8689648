// Compiled code agrees with the interpreter on random graphs, whichever passes and instructions it uses.
//
//   MLPK_SEEDS=FIRST:COUNT   the graphs to try; a failure names its seed
//   MLPK_EVERY_PASS=1        try every setting on every graph, where the default takes them in turn
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "formats/base/error.h"
#include "packager/eval/interpreter.h"
#include "packager/ir/printer.h"
#include "packager/ir/verifier.h"
#include "tests/packager/compile/compiled.h"
#include "tests/packager/compile/random_graph.h"

namespace mlpk::testing {
namespace {

constexpr uint64_t kGraphsInPackage = 8;

struct Sample {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

struct Case {
  uint64_t seed;
  RandomGraph random;
  std::vector<Sample> samples;
};

// Runs the interpreter with the free sizes at their upper bounds, their lower bounds, and in between.
Case make_case(uint64_t seed, RandomGraph (*make_graph)(uint64_t) = random_graph) {
  Case result{seed, make_graph(seed)};
  const ir::Graph& graph = result.random.graph;
  ir::verify(graph);
  Random random(seed);
  for (int sample = 0; sample < (graph.signature.free_symbols > 0 ? 4 : 2); ++sample) {
    Extents sizes;
    for (int id = 0; id < graph.signature.free_symbols; ++id) {
      const ir::Symbol& symbol = graph.signature.symbols[id];
      sizes.push_back(sample == 0   ? symbol.max
                      : sample == 1 ? symbol.min
                                    : random.between(symbol.min, symbol.max));
    }
    const std::vector<Tensor> inputs = result.random.make_inputs(sizes, random);
    result.samples.push_back({inputs, eval::run(graph, inputs)});
  }
  return result;
}

struct Setting {
  std::string name;
  target::Target target;
  CompileOptions options;
};

// Every variant with all passes comes first. The others have one variant each, which `turn` chooses.
std::vector<Setting> settings(uint64_t turn) {
  const target::Target all = runnable_target();
  target::Target one = all;
  one.variants = {all.variants[turn % all.variants.size()]};
  // Clang's optimiser takes most of the time, and it is not what is tested. Without it every access that a
  // generator wrote also reaches memory.
  const auto unoptimised = [](target::Target target) {
    for (target::Variant& variant : target.variants) variant.flags.emplace_back("-O0");
    return target;
  };
  one = unoptimised(one);
  std::vector<Setting> result = {{"all passes", turn % 8 == 0 ? all : unoptimised(all)},
                                 {"no passes", one, {.disabled_passes = pass_names()}},
                                 {"no vectors", unoptimised(target::without_vectors(all))},
                                 {"for size", one, {.optimize_size = true}}};
  for (const std::string& pass : pass_names())
    result.push_back({"without " + pass, one, {.disabled_passes = {pass}}});
  return result;
}

// Empty if all is well.
std::string first_fault(const Case& tried, const Compiled& compiled, size_t function,
                        const target::Target& target) {
  for (uint32_t variant = 0; variant < target.variants.size(); ++variant) {
    for (size_t i = 0; i < 2 * tried.samples.size(); ++i) {
      const Sample& sample = tried.samples[i / 2];
      const Conditions conditions{variant, i % 4 == 1 || i % 4 == 2 ? 3U : 1U, i % 2 == 1};
      std::vector<Extents> shapes;
      for (const Tensor& output : sample.outputs) shapes.push_back(output.shape());
      const Outcome outcome = compiled.run(function, sample.inputs, shapes, conditions);
      const std::string where =
          fmt::format("{}, sample {}, {} threads", target.variants[variant].name, i / 2, conditions.threads);
      if (outcome.status != MLPK_OK) return fmt::format("{}: status {}", where, outcome.status);
      for (size_t output = 0; output < shapes.size(); ++output) {
        const std::string fault =
            difference(outcome.outputs[output], sample.outputs[output], tried.random.tolerances[output]);
        if (!fault.empty()) return fmt::format("{}: output {}: {}", where, output, fault);
      }
    }
  }
  return {};
}

// Adds the name of each kernel that it runs to `kernels`.
void check(std::span<const Case> cases, const Setting& setting, std::string& kernels) {
  std::vector<const ir::Graph*> graphs;
  for (const Case& one : cases) graphs.push_back(&one.random.graph);
  std::string fault;
  try {
    const Compiled compiled(graphs, setting.target, setting.options);
    for (const lower::FunctionCode& function : compiled.code().functions) {
      for (const lower::StepInfo& step : function.steps) kernels += " " + step.kernel;
    }
    for (size_t i = 0; i < cases.size() && fault.empty(); ++i)
      fault = first_fault(cases[i], compiled, i, setting.target);
  } catch (const std::exception& error) {
    fault = error.what();
  }
  if (fault.empty()) return;
  if (cases.size() == 1) {
    ADD_FAILURE() << "seed " << cases[0].seed << ", " << setting.name << ": " << fault << "\n"
                  << to_string(*graphs[0]);
    return;
  }
  ADD_FAILURE() << "a package from seed " << cases[0].seed << " on, " << setting.name;
  for (const Case& one : cases) check({&one, 1}, setting, kernels);
}

// The first seed and the count.
std::pair<uint64_t, uint64_t> chosen_seeds(uint64_t count) {
  uint64_t first = 0;
  if (const char* seeds = std::getenv("MLPK_SEEDS")) {
    EXPECT_EQ(std::sscanf(seeds, "%lu:%lu", &first, &count), 2);
  }
  return {first, count};
}

TEST(RandomGraphs, AgreeWithTheInterpreter) {
  const auto [first, count] = chosen_seeds(192);
  std::string kernels;
  for (uint64_t seed = first; seed < first + count;) {
    const uint64_t turn = seed / kGraphsInPackage;
    std::vector<Case> cases;
    for (; seed < first + count && seed / kGraphsInPackage == turn; ++seed) {
      ASSERT_NO_THROW(cases.push_back(make_case(seed))) << "seed " << seed;
    }
    const std::vector<Setting> all = settings(turn);
    for (size_t i = 0; i < all.size(); ++i) {
      if (i > 0 && i - 1 != turn % (all.size() - 1) && std::getenv("MLPK_EVERY_PASS") == nullptr) continue;
      // A touched guard page ends the process, and then this line is all there is to go by.
      fmt::print(stderr, "seeds {} to {}, {}\n", cases.front().seed, cases.back().seed, all[i].name);
      check(cases, all[i], kernels);
    }
  }
  if (std::getenv("MLPK_SEEDS") != nullptr) return;
  for (const std::string kind :
       {"attention", "matmul", "depthwise", "winograd", "conv", "pool", "reduce", "softmax", "normalize",
        "arg_reduce", "scan", "scatter", "compact", "sort", "suppress", "trees"}) {
    EXPECT_NE(kernels.find(" " + kind), std::string::npos) << "no graph has a kernel for " << kind;
  }
}

TEST(QuantizedGraphs, AgreeWithTheInterpreter) {
  const auto [first, count] = chosen_seeds(32);
  std::string kernels;
  for (uint64_t seed = first; seed < first + count; seed += kGraphsInPackage) {
    std::vector<Case> cases;
    for (uint64_t i = 0; i < kGraphsInPackage; ++i)
      cases.push_back(make_case(seed + i, random_quantized_graph));
    const uint64_t turn = seed / kGraphsInPackage;
    std::vector<Setting> all = settings(turn + 1);  // the first turn is the slow, optimised one
    // "no vectors" runs the microcontrollers' routines, and "no passes" the layers decomposed into
    // primitives.
    all.resize(3);
    all.push_back({"one variant", all[1].target});
    all[1].target = all[2].target;
    if (turn % 2 == 0) {
      // Arm's products of signed bytes, in plain C. They need four lanes, as the last variant has on any CPU.
      target::Variant& variant = all.back().target.variants[0];
      variant = runnable_target().variants.back();
      variant.flags.emplace_back("-O0");
      variant.byte_dot = turn % 4 == 0 ? target::ByteDot::Signed : target::ByteDot::Matrix;
    }
    for (const Setting& setting : all) {
      fmt::print(stderr, "quantised seeds from {}, {}\n", seed, setting.name);
      check(cases, setting, kernels);
    }
  }
  for (const std::string kind : {"qconv", "qadd"})
    EXPECT_NE(kernels.find(" " + kind), std::string::npos) << kind;
}

}  // namespace
}  // namespace mlpk::testing
