#include "packager/import/problems.h"

#include <set>

#include "formats/error.h"

namespace mlpk::import {

void refuse_problems(const std::string& model, const std::vector<std::string>& problems) {
  std::set<std::string> seen;
  std::string text;
  for (const std::string& problem : problems) {
    if (!seen.insert(problem).second) continue;
    text += "\n  ";
    for (const char letter : problem) text += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  if (!problems.empty()) fail("{} cannot be compiled{}", model, text);
}

}  // namespace mlpk::import
