#include "cli/report/report.h"

#include <algorithm>
#include <map>

#include "cli/report/generated/report.h"
#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/base/triple.h"
#include "formats/package/preprocessing.h"
#include "formats/tensor/dtype.h"
#include "formats/value/json.h"

namespace mlpk {

std::string_view report_asset(std::string_view name);

namespace report {
namespace {

constexpr std::string_view kMakeProfile = "make one with: mlpack run PACKAGE --profile --json > profile.json";

// A linked package has one for each of its members.
std::vector<manifest::Plan> plans_for(const PackageFile& package, const manifest::Target& target) {
  std::vector<manifest::Plan> plans;
  for (const auto& file : package.manifest().files) {
    if (!file.is<manifest::PlanFile>() || file->target != target.name) continue;
    const std::string origin = fmt::format("{} in {}", quote(file->path), package.origin());
    const Bytes& content = package.member(file->path).content;
    if (sha256(content) != file->sha256) fail("{} has another digest than the manifest gives", origin);
    plans.push_back(value::from_json<manifest::Plan>(content.text(), origin));
  }
  return plans;
}

bool fits(const manifest::PlanFunction& plan, const manifest::TargetFunction& function) {
  const auto is_inside = [&](const manifest::PlanBuffer& buffer) {
    return buffer.first >= 0 && buffer.first <= buffer.last && buffer.last < std::ssize(plan.steps) &&
           buffer.offset >= 0 && buffer.offset <= plan.arena_bytes && buffer.bytes >= 0 &&
           buffer.bytes <= plan.arena_bytes - buffer.offset;
  };
  return plan.steps.size() == function.steps.size() && std::ranges::all_of(plan.buffers, is_inside);
}

struct Planned {
  const manifest::Plan* plan = nullptr;
  const manifest::PlanFunction* function = nullptr;
};

FunctionView view_of(const PackageFile& package, const manifest::TargetFunction& function,
                     const std::map<std::string, Planned>& all) {
  const auto found = all.find(function.name);
  if (found == all.end()) {
    FunctionView view;
    for (const manifest::Step& step : function.steps)
      view.plan.steps.push_back({.kernel = step.kernel, .nodes = step.nodes, .flops = step.flops});
    return view;
  }
  const auto [plan, planned] = found->second;
  if (!fits(*planned, function))
    fail("{}: the plan of {} does not fit its steps and arena", package.origin(), quote(function.name));
  FunctionView view{.plan = *planned, .is_planned = true};
  for (const manifest::PlanStep& step : planned->steps) {
    const auto size = plan->kernel_bytes.find(step.kernel);
    if (size != plan->kernel_bytes.end()) view.kernel_bytes.insert(*size);
  }
  return view;
}

TargetView view_of(const PackageFile& package, const manifest::Target& target) {
  const std::vector<manifest::Plan> plans = plans_for(package, target);
  TargetView view;
  std::map<std::string, Planned> planned;
  for (const manifest::Plan& plan : plans) {
    const std::string prefix = package.manifest().members.empty() ? "" : plan.package + ".";
    for (const manifest::PlanFunction& function : plan.functions)
      planned.emplace(prefix + function.name, Planned{&plan, &function});
    for (const auto& [variant, bytes] : plan.variant_bytes) {
      int64_t& total = view.variant_bytes[variant];
      if (bytes < 0 || bytes > target.code_bytes - total)
        fail("{}: a plan for {} lists more code than there is", package.origin(), quote(target.name));
      total += bytes;
    }
  }
  for (const manifest::TargetFunction& function : target.functions)
    view.functions.push_back(view_of(package, function, planned));
  return view;
}

manifest::Profile read_profile(const ProfileFile& file) {
  const std::string text = decode_text(file.content.text(), file.path);
  try {
    return value::from_json<manifest::Profile>(text, file.path);
  } catch (const Error& error) {
    fail("{} is not a profile\n  {}\n  {}", file.path, error.what(), kMakeProfile);
  }
}

// A profile names no target, so it goes to the first that has its variant and its steps.
size_t target_of(const manifest::Profile& profile, size_t function, const PackageFile& package,
                 const std::string& path) {
  const auto is_same = [](const manifest::ProfileStep& timed, const manifest::Step& step) {
    return timed.kernel == step.kernel && timed.nodes == step.nodes;
  };
  const std::vector<manifest::Target>& targets = package.manifest().targets;
  std::optional<size_t> found;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (std::ranges::count(targets[i].variants, profile.variant, &manifest::Variant::name) == 0 ||
        !std::ranges::equal(profile.profile, targets[i].functions[function].steps, is_same))
      continue;
    if (is_linux(targets[i].triple)) return i;
    if (!found) found = i;
  }
  if (!found) {
    fail("{} is a profile of another build: no target of {} has its {} steps for {} on {}\n  {}", path,
         package.origin(), profile.profile.size(), quote(profile.function), quote(profile.variant),
         kMakeProfile);
  }
  return *found;
}

void add_profile(const ProfileFile& file, const PackageFile& package, Report& report) {
  manifest::Profile profile = read_profile(file);
  const std::vector<size_t> named = manifest::functions_named(report.manifest.functions, profile.function);
  if (named.size() != 1) {
    fail("{} is a profile of {}, which {} does not have\n  {}", file.path, quote(profile.function),
         package.origin(), kMakeProfile);
  }
  const size_t target = target_of(profile, named[0], package, file.path);
  for (manifest::ProfileStep& step : profile.profile) {
    if (step.ms < 0) fail("{}: the time of {} is negative", file.path, quote(step.kernel));
    step = {.ms = step.ms, .gflops = step.gflops};
  }
  report.targets[target].functions[named[0]].profiles.push_back(std::move(profile));
  report.first_function = static_cast<int64_t>(named[0]);
  report.first_target = static_cast<int64_t>(target);
}

Report gather(const PackageFile& package, int64_t file_bytes) {
  Report report{.manifest = package.manifest(), .file_bytes = file_bytes};
  for (const DTypeInfo& type : all_dtypes()) report.type_names.emplace(type.long_name, type.name);
  for (const manifest::Function& function : report.manifest.functions) {
    std::vector<std::string>& texts = report.preprocessing.emplace_back();
    for (const manifest::Port& port : function.inputs)
      texts.push_back(port.preprocessing ? preprocessing_text(*port.preprocessing) : "");
  }
  report.manifest.symbols.clear();
  for (manifest::Target& target : report.manifest.targets) {
    report.targets.push_back(view_of(package, target));
    for (manifest::TargetFunction& function : target.functions) function.steps.clear();
  }
  return report;
}

// In JSON these characters occur only in strings. Without them nothing can end the element or open another.
std::string for_script_element(std::string_view json) {
  std::string text;
  for (const char c : json) {
    if (c == '<' || c == '>' || c == '&') {
      text += fmt::format("\\u{:04x}", int{c});
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string html(const PackageFile& package, int64_t file_bytes, const std::vector<ProfileFile>& profiles,
                 const std::optional<std::string>& function) {
  Report report = gather(package, file_bytes);
  for (const ProfileFile& file : profiles) add_profile(file, package, report);
  if (function) {
    report.first_function = static_cast<int64_t>(
        manifest::choose_function(report.manifest.functions, *function, package.origin()));
  }
  std::string script;
  for (const std::string_view name :
       {"common.js", "overview.js", "timeline.js", "kernels.js", "calibration.js", "main.js"})
    script += report_asset(name);
  return fmt::format(fmt::runtime(report_asset("page.html")), fmt::arg("style", report_asset("style.css")),
                     fmt::arg("data", for_script_element(value::to_json(report, value::JsonStyle::Compact))),
                     fmt::arg("script", script));
}

}  // namespace report
}  // namespace mlpk
