#include "packager/interface/interface.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/sha256.h"
#include "formats/package/features.h"
#include "formats/value/json.h"
#include "packager/interface/identity.h"
#include "packager/interface/interface_parts.h"
#include "packager/ir/listing.h"

namespace mlpk {

std::string_view runtime_source(std::string_view name);

namespace interface {
namespace {

manifest::Port to_manifest(const PortApi& api) { return listed(api.port); }

manifest::Dimension to_manifest(const DimensionApi& api) {
  manifest::Dimension result{.name = api.symbol.name, .min = api.symbol.min, .max = api.symbol.max};
  if (api.symbol.step > 0) result.rule = {api.symbol.first, api.symbol.step};
  return result;
}

manifest::State to_manifest(const StateApi& api) { return {to_manifest(api.input), to_manifest(api.output)}; }

manifest::Step to_manifest(const lower::StepInfo& step) {
  return {
      .kernel = step.kernel, .nodes = step.nodes, .flops = step.flops, .in_strips = step.within == "strip"};
}

template <class T>
auto all_to_manifest(const std::vector<T>& items) {
  return mapped<decltype(to_manifest(items[0]))>(items, [](const T& item) { return to_manifest(item); });
}

manifest::Function manifest_function(const FunctionApi& api) {
  std::vector<StateApi> states = api.states;
  std::erase_if(states, [](const StateApi& state) { return state.input.port.role == ir::Role::Generator; });
  return {.name = api.code->name,
          .symbol = api.symbol,
          .inputs = all_to_manifest(api.inputs),
          .outputs = all_to_manifest(api.outputs),
          .free_dims = all_to_manifest(api.arguments),
          .data_dims = all_to_manifest(api.results),
          .states = all_to_manifest(states),
          .imports = {api.code->imports.begin(), api.code->imports.end()},
          .random = states.size() < api.states.size(),
          .converses = !api.code->kept.empty()};
}

std::vector<manifest::Function> manifest_functions(const std::vector<PackageApi>& targets) {
  std::vector<manifest::Function> functions;
  for (const FunctionApi& api : targets[0].functions) {
    manifest::Function function = manifest_function(api);
    for (const PackageApi& target : targets) {
      const FunctionApi& same = target.functions.at(functions.size());
      MLPK_ASSERT(prototype(target, same) == prototype(targets[0], api));
      function.workspace_bytes = std::max(function.workspace_bytes, same.workspace_bytes);
    }
    functions.push_back(std::move(function));
  }
  return functions;
}

manifest::Target manifest_target(const PackageApi& package, const emit::TargetCode& code,
                                 const manifest::Descriptor& listed) {
  manifest::Target result{.name = package.target->name,
                          .triple = package.target->triple,
                          .flags = target::machine_flags(*package.target)};
  for (const target::Variant& variant : package.target->variants) {
    result.variants.push_back({.name = variant.name, .features = variant.features});
  }
  for (const FunctionApi& function : package.functions) {
    result.functions.push_back({.name = function.code->name,
                                .workspace_bytes = function.workspace_bytes,
                                .scratch_bytes = package.scratch_bytes,
                                .state_bytes = function.state_bytes,
                                .alignment = package.target->alignment,
                                .steps = all_to_manifest(function.code->steps)});
    for (const lower::StepInfo& step : function.code->steps) {
      if (const auto found = code.schedules.find(step.kernel); found != code.schedules.end())
        result.functions.back().schedules.insert(*found);
    }
  }
  result.weights = {.size = package.weights_bytes, .sha256 = sha256(code.weights.chunks())};
  std::vector<std::string> parts = {value::to_json(listed), value::to_json(result)};
  for (const SourceFile& source : code.sources) parts.push_back(source.text);
  result.build_id = build_id(parts);
  return result;
}

SourceFile copied(const std::string& name, const std::string& folder = "") {
  const std::string_view text = runtime_source(name);
  MLPK_ASSERT(!text.empty());
  return {folder + name, std::string(text)};
}

}  // namespace

std::vector<SourceFile> runtime_headers() {
  return {copied("abi.h", "mlpk/"), copied("registry.h", "mlpk/"), copied("suggest.h", "mlpk/")};
}

std::vector<SourceFile> runtime_extras() {
  return {copied("mlpk_pool.h"), copied("mlpk_pool.c"), copied("mlpk_agent.h"), copied("mlpk_agent.c")};
}

std::vector<SourceFile> with_entry_headers(const std::string& name, std::string entry, std::string metadata) {
  return {{name + "_entry.c", std::move(entry)},
          {name + "_metadata.c", std::move(metadata)},
          copied("mlpk_cpu.h"),
          copied("mlpk_entry.h")};
}

Interface emit_interface(const std::string& name, std::span<const target::Target> targets,
                         std::span<const emit::TargetCode> code, const spec::BuildOptions& options,
                         const std::vector<manifest::Internal>& internals,
                         const std::map<std::string, std::string>& beside) {
  MLPK_ASSERT(!targets.empty() && targets.size() == code.size());
  std::vector<PackageApi> apis;
  for (size_t i = 0; i < targets.size(); ++i) apis.push_back(describe_api(name, targets[i], code[i]));

  Interface result;
  result.functions = manifest_functions(apis);
  for (manifest::Function& function : result.functions) {
    if (beside.contains(function.name)) function.beside = beside.at(function.name);
  }
  record_preprocessing(options.preprocessing, result.functions);
  record_features(options.features, result.functions);
  for (const FunctionApi& import : apis[0].imports)
    result.imports.push_back({.package = import.code->package, .function = manifest_function(import)});
  manifest::Descriptor listed{
      .name = name, .functions = result.functions, .imports = result.imports, .internals = internals};
  std::vector<std::string> ids;
  for (size_t i = 0; i < apis.size(); ++i) {
    result.targets.push_back({.manifest = manifest_target(apis[i], code[i], listed)});
    ids.push_back(result.targets[i].manifest.build_id.value_or(""));
  }
  for (PackageApi& api : apis) api.mark = build_mark(name, ids);

  result.headers = runtime_headers();
  result.headers.insert(result.headers.begin(), SourceFile{name + ".h", emit_header(apis, listed)});
  for (size_t i = 0; i < apis.size(); ++i) {
    listed.target = apis[i].target->name;
    listed.build_id = ids[i];
    result.targets[i].sources =
        with_entry_headers(name, emit_entry_points(apis[i]), emit_metadata(apis[i], listed));
  }
  return result;
}

}  // namespace interface
}  // namespace mlpk
