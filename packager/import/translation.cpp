#include "packager/import/translation.h"

#include <set>

#include "formats/base/error.h"

namespace mlpk::import {

void refuse_problems(const std::string& model, const std::vector<std::string>& problems) {
  constexpr size_t kMostShown = 1000;
  std::set<std::string> seen;
  std::string text;
  for (const std::string& problem : problems) {
    // The last may say why the import ended.
    if (!seen.insert(problem).second || (seen.size() > kMostShown && &problem != &problems.back())) continue;
    text += "\n  ";
    for (const char letter : problem) text += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  if (seen.size() > kMostShown + 1)
    text += fmt::format("\n  and more: there are {} problems in all", seen.size());
  if (!problems.empty()) fail("{} cannot be compiled{}", model, text);
}

}  // namespace mlpk::import
