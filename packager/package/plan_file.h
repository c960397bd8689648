// The member that records a target's steps and arena, for reports.
#pragma once

#include <map>
#include <string>

#include "packager/emit/code.h"
#include "packager/package/contents.h"

namespace mlpk::package {

// targets/T/NAME_plan.json. `symbol_sizes` are those of the target's library.
Item plan_file(const std::string& name, const manifest::Target& target, const emit::TargetCode& code,
               const std::map<std::string, int64_t>& symbol_sizes);

}  // namespace mlpk::package
