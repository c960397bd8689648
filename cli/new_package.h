// What the commands that write a package decide alike.
#pragma once

#include <string>

#include "cli/command.h"

namespace mlpk::cli {

// The value of --name, which must be a C identifier, or else the stem of `path` made into one that C
// programs can use.
std::string package_name(const Value& given, const std::string& path);

// Whether both exist and are one file, under whatever names.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace mlpk::cli
