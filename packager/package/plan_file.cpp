#include "packager/package/plan_file.h"

#include <optional>
#include <set>
#include <utility>

#include "formats/base/error.h"
#include "formats/package/generated/plan.h"
#include "formats/value/json.h"

namespace mlpk::package {

Item plan_file(const std::string& name, const manifest::Target& target, const emit::TargetCode& code,
               const std::map<std::string, int64_t>& symbol_sizes) {
  manifest::Plan plan{.package = name};
  std::set<std::string> kernels;
  for (const lower::FunctionCode& function : code.functions) {
    plan.functions.push_back({function.name,
                              function.arena_bytes,
                              {function.steps.begin(), function.steps.end()},
                              function.buffers});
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
