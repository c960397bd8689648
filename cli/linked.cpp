#include "cli/linked.h"

#include "cli/console.h"
#include "formats/error.h"
#include "formats/suggest.h"

namespace mlpk::cli {

void fail_for_function(const std::vector<manifest::Function>& functions, const std::string& name,
                       const std::string& origin) {
  std::vector<std::string> names;
  std::vector<std::string> signatures;
  for (const manifest::Function& function : functions) {
    names.push_back(function.name);
    signatures.push_back(manifest::signature_text(function));
  }
  fail("{} has no function {}{}", origin, quote(name),
       suggest_and_list(name, names, "functions", signatures));
}

LinkedFunction find_linked(std::span<const manifest::Descriptor> packages, const std::string& name,
                           const std::string& origin) {
  std::vector<manifest::Function> all;
  std::vector<std::string> candidates;
  std::vector<LinkedFunction> found;
  for (const manifest::Descriptor& package : packages) {
    for (const manifest::Function& function : package.functions) {
      const std::string qualified = package.name + "." + function.name;
      if (qualified == name) return {package, function};
      if (name.empty() || function.name == name) {
        found.push_back({package, function});
        candidates.push_back(printable(qualified));
      }
      all.push_back(function);
      if (packages.size() > 1) all.back().name = qualified;
    }
  }
  if (found.size() > 1) {
    fail("{} has several functions{}\n  name one of: {}", origin, name.empty() ? "" : " " + quote(name),
         joined(candidates));
  }
  if (found.empty()) fail_for_function(all, name, origin);
  return found[0];
}

}  // namespace mlpk::cli
