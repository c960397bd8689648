// A file of C, generated or not.
#pragma once

#include <string>
#include <vector>

namespace mlpk {

struct SourceFile {
  std::string name;  // within its folder of the package
  std::string text;
  std::vector<std::string> flags;  // beyond those that every file gets: a variant's flags
  bool is_users = false;           // written by hand
};

}  // namespace mlpk
