#include "packager/lower/program.h"

#include <fmt/format.h>

#include "formats/base/error.h"
#include "formats/base/lists.h"

namespace mlpk::lower {
namespace {

std::string types_text(const std::vector<ir::Type>& types) {
  return joined(types, ", ", [](const ir::Type& type) { return to_string(type); });
}

void verify(const Program& program, const Function& function, const Launch& launch) {
  using Kind = kernels::Kernel::Parameter::Kind;
  for (const Operand& operand : launch.operands) {
    if (const auto* weight = std::get_if<Weight>(&operand))
      MLPK_ASSERT(weight->offset <= program.weights.size);
  }
  const Kernel& kernel = program.kernels.at(launch.kernel);
  MLPK_ASSERT(function.summary.steps.at(launch.step).kernel == kernel.name);
  for (const Version& version : kernel.versions) {
    for (const auto [kind, position] : version.parameters) {
      if (kind == Kind::Argument)
        MLPK_ASSERT(!std::holds_alternative<std::monostate>(launch.operands.at(position)));
      if (kind == Kind::Scratch) MLPK_ASSERT(position <= function.summary.scratch_bytes);
      if (kind == Kind::Size) MLPK_ASSERT(position < std::ssize(function.summary.signature.symbols));
    }
  }
}

std::string launches_text(const Program& program, const Function& function) {
  std::map<size_t, std::string> lines;
  for (const auto& [call, launch] : function.launches) {
    std::string& line = lines[launch.step] =
        fmt::format("  {}: {}", launch.step, program.kernels[launch.kernel].name);
    for (const Operand& operand : launch.operands) {
      if (const auto* weight = std::get_if<Weight>(&operand))
        line += fmt::format(", {} at {}", weight->name, weight->offset);
    }
  }
  std::string text;
  for (const auto& [step, line] : lines) text += line + "\n";
  return text;
}

}  // namespace

void verify(const Program& program) {
  for (const Function& function : program.functions) {
    for (const auto& [call, launch] : function.launches) verify(program, function, launch);
  }
}

std::string shapes_text(const Kernel& kernel) {
  return fmt::format("{} -> {}", kernel.operands.empty() ? "nothing" : types_text(kernel.operands),
                     types_text(kernel.results));
}

std::string to_string(const Program& program) {
  std::string text;
  for (const Kernel& kernel : program.kernels) {
    text +=
        fmt::format("kernel {}: {}  # {}\n", kernel.name, shapes_text(kernel), fmt::join(kernel.nodes, ", "));
    for (size_t i = 0; i < kernel.versions.size(); ++i) {
      const Version& version = kernel.versions[i];
      text += fmt::format("  {}: {}", program.target->variants[i].name, to_string(version.schedule));
      for (const auto& [algorithm, cost] : version.costs) {
        if (version.costs.size() > 1) text += fmt::format("; {} costs {:.2f}", algorithm, cost);
      }
      text += "\n";
    }
  }
  for (const Function& function : program.functions) {
    if (function.source->has_body())
      text += fmt::format("function {}\n{}", function.summary.name, launches_text(program, function));
  }
  return text;
}

}  // namespace mlpk::lower
