#include "packager/compile.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "formats/base/error.h"
#include "packager/emit/body.h"
#include "packager/ir/printer.h"
#include "packager/ir/verifier.h"
#include "packager/lower/lower.h"
#include "packager/passes/passes.h"
#include "packager/passes/rebuild.h"
#include "packager/passes/rewrite.h"
#include "packager/plan/plan.h"

namespace mlpk {
namespace {

template <class Form>
struct Pass {
  std::string_view name;
  Form (*run)(const Form&, const passes::Options&);
  bool optional = true;
};

constexpr auto kPasses = std::to_array<Pass<ir::Graph>>({
    {"tie", passes::tie},              // store an embedding that is also weights as the lookup reads it
    {"sink", passes::sink},            // keep bytes and narrow weights so while they are only moved
    {"quantize", passes::quantize},    // find the quantised layers that ONNX computes in floats
    {"fold", passes::fold},            // compute what does not depend on the inputs
    {"share", passes::share},          // merge equal nodes, so that patterns can compare values
    {"recognise", passes::recognise},  // find normalisations that the model has decomposed
    {"planar", passes::planar},        // spell windows in slices where their channels would not fill vectors
    {"layout", passes::layout},        // push transposes forward until they cancel
    {"sink", passes::sink},            // widen after the transposes that are left
    {"fold", passes::fold},            // transpose the constants that these reached
    {"tabulate", passes::tabulate},    // turn functions of one byte into tables
    {"step", passes::step},          // on a small processor, move work on all of a loop's steps into the loop
    {"simplify", passes::simplify},  // replace operations with cheaper equals
    {"expand", passes::expand, false},  // decompose the composites that have no kernel
    {"fold", passes::fold},
    {"share", passes::share},
});

// These run before and after the passes above have run on each function.
constexpr auto kFirstModulePasses = std::to_array<Pass<ir::Module>>({
    {"sweep", passes::sweep, false},     // remove the functions that nothing reaches
    {"specialise", passes::specialise},  // move constant arguments into copies of their callees
});
constexpr auto kLastModulePasses = std::to_array<Pass<ir::Module>>({
    {"prune", passes::prune},  // drop the inputs and outputs that nothing reads
    {"merge", passes::merge},  // keep one of the functions that are equal
    {"sweep", passes::sweep, false},
});

// Choices of the later stages, which can be switched off as passes can.
constexpr auto kChoices =
    std::to_array<std::string_view>({"composites", "fuse", "attention", "place", "reuse", "overlap", "strips",
                                     "append", "token", "winograd"});

bool enabled(const CompileOptions& options, std::string_view name) {
  return !contains(options.disabled_passes, name);
}

passes::Options options_for_passes(const CompileOptions& options, bool small_processor = false) {
  return {options.optimize_size, enabled(options, "composites"), options.model_bytes, small_processor};
}

ir::Graph optimise(const ir::Graph& source, const target::Target& target, const CompileOptions& options) {
  const passes::Options pass_options = options_for_passes(options, is_small(target));
  verify(source);
  if (options.dump) options.dump("import", to_string(source));
  std::optional<ir::Graph> graph;
  for (const auto& pass : kPasses) {
    if (pass.optional && !enabled(options, pass.name)) continue;
    graph = pass.run(graph ? *graph : source, pass_options);
    verify(*graph);
    if (options.dump) options.dump(pass.name, to_string(*graph));
  }
  MLPK_ASSERT(graph);
  return std::move(*graph);
}

ir::Module run_passes(std::span<const Pass<ir::Module>> list, ir::Module module,
                      const CompileOptions& options) {
  const auto is_public = [](const ir::FunctionPtr& function) {
    return function->convention == ir::Convention::Typed;
  };
  for (const auto& pass : list) {
    if (std::ranges::all_of(module.functions, is_public)) break;
    if (pass.optional && !enabled(options, pass.name)) continue;
    module = pass.run(module, options_for_passes(options));
    verify(module);
    if (options.dump) options.dump(pass.name, to_string(module));
  }
  return module;
}

ir::Module optimise(ir::Module module, const target::Target& target, const CompileOptions& options) {
  verify(module);
  module = run_passes(kFirstModulePasses, std::move(module), options);
  module = passes::rebuild(module, [&](const ir::FunctionPtr& function) {
    return define_function(function->name, function->convention, optimise(*function->graph, target, options));
  });
  return run_passes(kLastModulePasses, std::move(module), options);
}

using Arenas = std::map<const ir::Function*, int64_t>;

// A decoder again, for a single token. Its products are then of one row, and its masks of one query.
std::shared_ptr<const ir::Graph> for_one_token(const ir::Graph& graph, const target::Target& target,
                                               const CompileOptions& options) {
  const std::optional<ir::Symbol> count = token_count(graph);
  if (!count || options.optimize_size || !enabled(options, "token")) return nullptr;
  const passes::Edit edit{
      .symbol = [&](const ir::Symbol& size) { return size == count ? 1 : ir::Dim(size); }};
  try {
    return std::make_shared<const ir::Graph>(optimise(rewrite(graph, edit), target, options));
  } catch (const Error&) {
    return nullptr;  // the sizes cannot fit, which is for the call to report
  }
}

plan::Plan plan_function(const ir::Function& function, const target::Target& target, const Arenas& arenas,
                         const CompileOptions& options) {
  const ir::Graph& graph = *function.graph;
  const plan::Options choices{
      .alignment = target.alignment,
      .fuse = enabled(options, "fuse"),
      .place = enabled(options, "place"),
      .attention = enabled(options, "attention"),
      .reuse = enabled(options, "reuse"),
      .overlap = enabled(options, "overlap") && is_small(target),
      .arenas = arenas,
      // An internal function's caller gives it the old state and the new in two places.
      .append = function.convention == ir::Convention::Part ||
                (enabled(options, "append") && function.convention == ir::Convention::Typed),
      .small_processor = is_small(target),
      .has_vectors = target.variants[0].lanes > 1,
      .cache_bytes =
          enabled(options, "strips") && !options.optimize_size ? target::strip_cache_bytes(target) : 0,
      .most_arena_bytes = enabled(options, "strips") ? options.most_arena_bytes : std::nullopt,
      .strips_input = enabled(options, "strips") && is_small(target)};
  plan::Plan plan = plan::make_plan(graph, choices, for_one_token(graph, target, options));
  verify(plan);
  if (options.dump) options.dump("plan", to_string(plan));
  return plan;
}

lower::Program lower_module(const ir::Module& module, const target::Target& target,
                            const CompileOptions& options) {
  lower::Program program{options.prefix, &target};
  lower::Lowering lowering(
      program,
      {options.optimize_size, enabled(options, "winograd") && !options.optimize_size, options.model_bytes},
      options.schedules);
  Arenas arenas;
  for (const ir::FunctionPtr& function : module.functions) {
    if (!function->has_body()) {
      arenas[function.get()] = lowering.declare(function);
      continue;
    }
    plan::Plan plan = plan_function(*function, target, arenas, options);
    arenas[function.get()] = plan.arena_bytes;
    lowering.define(function, std::move(plan));
  }
  for (const std::string& schedule : lowering.finish()) {
    if (options.unused_schedule) options.unused_schedule(schedule);
  }
  verify(program);
  if (options.dump) options.dump("schedule", to_string(program));
  return program;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  const auto add = [&](const auto& list) {
    for (const auto& pass : list) {
      if (pass.optional && !contains(names, pass.name)) names.emplace_back(pass.name);
    }
  };
  add(kFirstModulePasses);
  add(kPasses);
  add(kLastModulePasses);
  names.insert(names.end(), kChoices.begin(), kChoices.end());
  return names;
}

emit::TargetCode compile(const ir::Module& source, const target::Target& target,
                         const CompileOptions& options) {
  const ir::Module module = optimise(source, target, options);
  emit::TargetCode code = emit::print(lower_module(module, target, options));
  for (const SourceFile& file : code.sources) {
    if (options.dump && file.name.ends_with(".c")) options.dump("kernels", file.text);
  }
  return code;
}

}  // namespace mlpk
