#include "packager/package/plan_file.h"

#include <optional>
#include <set>
#include <utility>

#include "formats/base/error.h"
#include "formats/package/generated/plan.h"
#include "formats/value/json.h"

namespace mlpk::package {
namespace {

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

manifest::PlanFunction describe(const lower::FunctionCode& code) {
  manifest::PlanFunction function{.name = code.name, .arena_bytes = code.arena_bytes};
  for (const lower::StepInfo& info : code.steps) {
    manifest::PlanStep& step = function.steps.emplace_back();
    step.kernel = info.kernel;
    step.nodes = info.nodes;
    step.flops = info.flops;
    step.result = info.result;
    step.weight_bytes = info.weight_bytes;
    step.scratch_bytes = info.scratch_bytes;
    step.within = unless_empty(info.within);
    step.callee = unless_empty(info.callee);
  }
  for (const lower::Residence& buffer : code.buffers) {
    function.buffers.push_back(
        {.offset = buffer.offset, .bytes = buffer.bytes, .first = buffer.first, .last = buffer.last});
  }
  return function;
}

}  // namespace

Item plan_file(const std::string& name, const manifest::Target& target, const emit::TargetCode& code,
               const std::map<std::string, int64_t>& symbol_sizes) {
  manifest::Plan plan{.package = name};
  std::set<std::string> kernels;
  for (const lower::FunctionCode& function : code.functions) {
    plan.functions.push_back(describe(function));
    for (const lower::StepInfo& step : function.steps) kernels.insert(step.kernel);
  }
  for (const std::string& kernel : kernels) {
    for (const manifest::Variant& variant : target.variants) {
      const auto size = symbol_sizes.find(fmt::format("{}_k{}_{}", name, variant.name, kernel));
      if (size == symbol_sizes.end() || size->second == 0) continue;
      plan.kernel_bytes[kernel] += size->second;
      plan.variant_bytes[variant.name] += size->second;
    }
  }
  return make_item<manifest::PlanFile>(fmt::format("targets/{}/{}_plan.json", target.name, name),
                                       {Bytes(value::to_json(plan, value::JsonStyle::Compact))}, target.name);
}

}  // namespace mlpk::package
