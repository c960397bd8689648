#include "packager/package/narrow.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/passes/narrowing.h"
#include "packager/passes/rebuild.h"

namespace mlpk::package {
namespace {

bool has_bfloat_products(const target::Target& target) {
  return std::ranges::any_of(target.variants, &target::Variant::bfloat_dot);
}

using Pass = std::function<ir::Graph(const ir::Graph&, int64_t& changed)>;

// Gives whether it changed anything.
bool apply(compose::Program& program, const Pass& pass) {
  int64_t changed = 0;
  ir::Module module = passes::rebuild(program.module, [&](const ir::FunctionPtr& function) {
    if (!function->may_narrow) return function;
    return define_function(function->name, function->convention, pass(*function->graph, changed));
  });
  if (changed == 0) return false;
  if (program.original.functions.empty()) program.original = program.module;
  program.module = std::move(module);
  return true;
}

}  // namespace

DType dtype_of(spec::WeightFormat format) { return dtype_from_name(value::key_of(format)).value(); }

void halve_decoders(compose::Program& program) {
  const passes::Options options{.model_bytes = program.model_bytes};
  program.module = passes::rebuild(program.module, [&](const ir::FunctionPtr& function) {
    if (function->convention != ir::Convention::Part || function->signature().states.empty()) return function;
    int64_t changed = 0;
    return define_function(function->name, function->convention,
                           passes::narrow_weights(*function->graph, options, std::nullopt, changed));
  });
}

void narrow(compose::Program& program, const BuildRequest& request) {
  const passes::Options options{.model_bytes = program.model_bytes};
  if (const auto format = request.options.weights) {
    request.progress("narrowing the weights");
    const auto pass = [&](const ir::Graph& graph, int64_t& changed) {
      return passes::narrow_weights(graph, options, dtype_of(*format), changed);
    };
    if (!apply(program, pass))
      request.note("--weights changes nothing: the model has no large float weights that are wider");
  }
  if (!request.options.weights) halve_decoders(program);
  if (request.options.precision == spec::Precision::Bf16) {
    if (std::ranges::none_of(request.targets, has_bfloat_products)) {
      request.note("--precision bf16 changes nothing: no target has products in bfloat16");
    } else if (!apply(program, passes::round_products)) {
      request.note("--precision bf16 changes nothing: the model has no large float32 products");
    }
  }
  if (!program.original.functions.empty() && !request.options.vectors)
    request.note("without test vectors, the error of the narrower numbers is not measured");
}

void report_errors(const std::string& function, const check::TestVectors& vectors,
                   const BuildRequest& request) {
  if (vectors.errors.empty()) return;
  std::vector<std::string> flags;
  if (request.options.quantize) flags.emplace_back("--quantize int8");
  if (const auto format = request.options.weights)
    flags.push_back(fmt::format("--weights {}", value::key_of(*format)));
  if (request.options.precision == spec::Precision::Bf16) flags.emplace_back("--precision bf16");
  const bool is_seeded = vectors.vectors[0].origin == manifest::VectorOrigin::Seeded;
  std::string text =
      fmt::format("the error of {} with {}, on {}:", quote(function), joined(flags, " "),
                  counted(vectors.vectors.size(), is_seeded ? "random test vector" : "test vector"));
  constexpr size_t kMostShown = 8;
  std::vector<check::OutputError> errors = vectors.errors;
  std::ranges::sort(errors, {},
                    [](const check::OutputError& error) { return std::pair(-error.largest, error.output); });
  for (const check::OutputError& error : std::span(errors).first(std::min(errors.size(), kMostShown))) {
    text += fmt::format("\n  {}: at most {:.3g}% of its largest value, and {:.3g}% by root mean square",
                        quote(error.output), 100 * error.largest, 100 * error.root_mean_square);
  }
  if (errors.size() > kMostShown)
    text += fmt::format("\n  and less in {} other outputs", errors.size() - kMostShown);
  if (is_seeded) text += "\n  real inputs say more: give them with --test-vector FILE";
  request.note(text);
}

}  // namespace mlpk::package
