// What the commands that write a package decide alike.
#pragma once

#include <string>

#include "cli/command.h"
#include "formats/package/manifest.h"

namespace mlpk::cli {

// The value of --name, which must be a C identifier, or else the stem of `path` made into one that C
// programs can use.
std::string package_name(const Value& given, const std::string& path);

// The path and the targets, and then a line for each function.
std::string package_summary(const std::string& path, const manifest::Manifest& manifest);

}  // namespace mlpk::cli
