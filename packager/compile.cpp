#include "packager/compile.h"

#include <algorithm>
#include <array>
#include <optional>

#include "formats/error.h"
#include "formats/suggest.h"
#include "packager/emit/body.h"
#include "packager/ir/printer.h"
#include "packager/ir/verifier.h"
#include "packager/kernels/quantized.h"
#include "packager/passes/passes.h"
#include "packager/plan/plan.h"

namespace mlpk {
namespace {

struct Pass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph&, const passes::Options&);
  bool optional = true;
};

constexpr auto kPasses = std::to_array<Pass>({
    {"quantize", passes::quantize},     // find the quantised layers that ONNX spells in floats
    {"fold", passes::fold},             // compute what does not depend on the inputs
    {"share", passes::share},           // merge equal nodes, so that patterns can compare values
    {"recognise", passes::recognise},   // find normalisations that the model spelled out
    {"layout", passes::layout},         // push transposes forward until they cancel
    {"fold", passes::fold},             // transpose the constants that this reached
    {"simplify", passes::simplify},     // replace operations with cheaper equals
    {"expand", passes::expand, false},  // spell out the composites that have no kernel
    {"fold", passes::fold},
    {"share", passes::share},
});

// Choices of the later stages, which can be switched off as passes can.
constexpr auto kChoices = std::to_array<std::string_view>(
    {"composites", "fuse", "attention", "place", "reuse", "overlap", "winograd"});

bool enabled(const CompileOptions& options, std::string_view name) {
  return std::ranges::find(options.disabled_passes, name) == options.disabled_passes.end();
}

void check_pass_names(const CompileOptions& options) {
  const std::vector<std::string> names = pass_names();
  for (const std::string& name : options.disabled_passes) {
    if (std::ranges::find(names, name) == names.end())
      fail("there is no pass {}{}", quote(name), suggest_and_list(name, names, "passes"));
  }
}

ir::Graph optimise(const ir::Graph& source, const CompileOptions& options) {
  const passes::Options pass_options{options.optimize_size, enabled(options, "composites")};
  verify(source);
  if (options.dump) options.dump("import", to_string(source));
  std::optional<ir::Graph> graph;
  for (const Pass& pass : kPasses) {
    if (pass.optional && !enabled(options, pass.name)) continue;
    graph = pass.run(graph ? *graph : source, pass_options);
    verify(*graph);
    if (options.dump) options.dump(pass.name, to_string(*graph));
  }
  MLPK_ASSERT(graph);
  return std::move(*graph);
}

plan::Plan plan_function(const ir::Graph& graph, const target::Target& target,
                         const CompileOptions& options) {
  plan::Plan plan =
      plan::make_plan(graph, {target.alignment, enabled(options, "fuse"), enabled(options, "place"),
                              enabled(options, "attention"), enabled(options, "reuse"),
                              enabled(options, "overlap") && kernels::shares_quantized_routines(target)});
  verify(plan);
  if (options.dump) options.dump("plan", to_string(plan));
  return plan;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.optional && std::ranges::find(names, pass.name) == names.end()) names.emplace_back(pass.name);
  }
  names.insert(names.end(), kChoices.begin(), kChoices.end());
  return names;
}

emit::TargetCode compile(std::span<const SourceFunction> functions, const target::Target& target,
                         const CompileOptions& options) {
  check_pass_names(options);
  emit::KernelLibrary library(
      options.prefix, target,
      {options.optimize_size, enabled(options, "winograd") && !options.optimize_size});
  plan::ConstantPool pool(target.alignment);
  emit::TargetCode code;
  std::string bodies;
  for (const SourceFunction& source : functions) {
    const ir::Graph graph = optimise(*source.graph, options);
    const plan::Plan plan = plan_function(graph, target, options);
    code.functions.push_back(
        {source.name, fmt::format("{}_body_{}", options.prefix, code.functions.size()), graph.signature});
    bodies += emit::write_body(plan, code.functions.back(), library, pool);
  }

  code.sources = library.sources();
  code.sources.push_back(emit::bodies_file(options.prefix, library, bodies));
  if (options.dump) {
    for (const emit::SourceFile& file : code.sources) {
      if (file.name.ends_with(".c")) options.dump("kernels", file.text);
    }
  }
  for (const auto& [offset, data] : pool.entries()) code.weights.pieces.push_back({offset, data});
  code.weights.size = pool.size();
  return code;
}

}  // namespace mlpk
