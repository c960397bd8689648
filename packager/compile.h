// From graphs to C: passes, plan, lowering, printing.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "packager/emit/code.h"
#include "packager/ir/function.h"
#include "packager/target/target.h"

namespace mlpk {

struct CompileOptions {
  std::string prefix;                        // the package's name, a C identifier
  bool optimize_size = false;                // leave out what grows weights or code
  std::vector<std::string> disabled_passes;  // of pass_names()
  std::vector<std::string> schedules;        // for lower::parse_override()

  // Of the models' files and constants. The limits on folding, weights and test vectors grow with it.
  int64_t model_bytes = 0;

  // If set, layers run by strips where that brings a function's arena down to this, or as near as it can.
  std::optional<int64_t> most_arena_bytes;

  // If set, is given the graph after import and after each pass, the plan, the schedules, and the C.
  std::function<void(std::string_view stage, const std::string& text)> dump;

  // If set, is told of each of `schedules` that no kernel could follow.
  std::function<void(const std::string& schedule)> unused_schedule;
};

// The optimisations that can be switched off. Any subset gives the same results, up to rounding, for valid
// inputs.
std::vector<std::string> pass_names();

emit::TargetCode compile(const ir::Module& module, const target::Target& target,
                         const CompileOptions& options);

}  // namespace mlpk
