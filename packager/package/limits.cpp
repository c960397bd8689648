#include "packager/package/limits.h"

#include <algorithm>
#include <utility>

#include "formats/base/suggest.h"
#include "formats/package/footprint.h"

namespace mlpk::package {
namespace {

constexpr size_t kShown = 6;

using Contributor = std::pair<int64_t, std::string>;  // bytes, and what takes them

std::string largest(std::vector<Contributor> all) {
  std::erase_if(all, [](const Contributor& one) { return one.first == 0; });
  std::ranges::sort(all, std::greater());
  all.resize(std::min(all.size(), kShown));
  std::string lines = "\n  the largest contributors, in bytes:";
  for (const auto& [bytes, what] : all) lines += fmt::format("\n  {:>10}  {}", bytes, what);
  return lines;
}

// A kernel is known to the user by the first of the model's nodes in it.
std::string step_name(const lower::StepInfo& step) {
  return step.nodes.empty() ? step.kernel : fmt::format("{} ({})", quote(step.nodes[0]), step.kernel);
}

std::string flash_problem(int64_t limit, const manifest::Target& target, const emit::TargetCode& code,
                          const std::map<std::string, int64_t>& symbol_sizes) {
  const int64_t flash = footprint(target).flash;
  if (flash <= limit) return {};
  std::vector<Contributor> all;
  for (const lower::FunctionCode& function : code.functions) {
    for (const lower::StepInfo& step : function.steps)
      all.push_back({step.weight_bytes, "the weights of " + step_name(step)});
  }
  for (const auto& [symbol, bytes] : symbol_sizes) all.push_back({bytes, "the symbol " + symbol});
  return fmt::format(
      "\n  it needs {} bytes of flash, {} more than --max-flash: {} of weights and {} of code{}"
      "\n  try --optimize size, or a quantised model",
      flash, flash - limit, target.weights.size, target.code_bytes, largest(std::move(all)));
}

std::string ram_problem(int64_t limit, const manifest::Target& target, const emit::TargetCode& code) {
  const manifest::Footprint needs = footprint(target);
  const int64_t ram = needs.workspace + needs.stack;
  if (ram <= limit) return {};
  std::vector<Contributor> all = {{needs.stack, "the stack"}};
  for (const manifest::TargetFunction& function : target.functions)
    all.push_back({function.state_bytes, "the state of " + quote(function.name)});
  for (const lower::FunctionCode& function : code.functions) {
    // A layer that writes over its input takes less than the sum of its tensors.
    for (const lower::StepInfo& step : function.steps)
      all.push_back(
          {std::min(step.memory_bytes, needs.workspace), "the tensors and scratch of " + step_name(step)});
  }
  return fmt::format(
      "\n  it needs {} bytes of RAM, {} more than --max-ram: {} of workspace and {} of stack{}"
      "\n  no strips make it smaller, and the largest layers decide: try --optimize size, or smaller inputs",
      ram, ram - limit, needs.workspace, needs.stack, largest(std::move(all)));
}

}  // namespace

void check_limits(const Limits& limits, const manifest::Target& target, const emit::TargetCode& code,
                  const std::map<std::string, int64_t>& symbol_sizes) {
  const std::string flash = limits.flash ? flash_problem(*limits.flash, target, code, symbol_sizes) : "";
  const std::string ram = limits.ram ? ram_problem(*limits.ram, target, code) : "";
  if (flash.empty() && ram.empty()) return;
  const std::string start = "the package does not fit on " + target.name;
  const auto first_line = [](const std::string& problem) { return problem.substr(0, problem.find('\n', 1)); };
  throw OverLimits(
      start + flash + ram, start + first_line(flash) + first_line(ram),
      flash.empty() ? footprint(target).workspace + footprint(target).stack - limits.ram.value_or(0) : 0);
}

}  // namespace mlpk::package
