// The user's C as sources of one target: checked against the rules for a package's code, and with its prefix.
#pragma once

#include <span>
#include <string>

#include "formats/base/text.h"
#include "packager/compose/c_module.h"
#include "packager/emit/code.h"
#include "packager/target/target.h"

namespace mlpk::package {

// Adds the modules that the code calls to its sources. Each file renames its module's global symbols with
// macros, so any compiler gives it the same ones. The compiler's warnings go to `note`.
void add_users_c(std::span<const compose::CModule> modules, const std::string& name,
                 const target::Target& target, const Notes& note, emit::TargetCode& code);

}  // namespace mlpk::package
