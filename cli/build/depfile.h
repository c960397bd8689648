// The rule that tells Make, Ninja or CMake when to build a package again.
#pragma once

#include <string>
#include <vector>

namespace mlpk::cli {

// "PACKAGE: FILE...", with absolute paths. A folder stands for the files in it.
std::string dependency_rule(const std::string& package, const std::vector<std::string>& files);

}  // namespace mlpk::cli
