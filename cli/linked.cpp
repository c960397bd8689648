#include "cli/linked.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/internals.h"
#include "mlpk/registry.h"

namespace mlpk::cli {

LinkedFunction find_linked(std::span<const manifest::Descriptor> packages, const std::string& name,
                           const std::string& origin) {
  std::vector<std::string> names;
  std::vector<std::string> signatures;
  std::vector<std::string> candidates;
  std::vector<LinkedFunction> found;
  for (const manifest::Descriptor& package : packages) {
    for (const manifest::Function& function : package.functions) {
      const std::string qualified = package.name + "." + function.name;
      if (qualified == name) return {package, function};
      const std::string prefix = packages.size() > 1 ? package.name + "." : "";
      names.push_back(prefix + function.name);
      signatures.push_back(prefix + manifest::signature_text(function));
      const bool is_members = package.members && mlpk_unqualified_name(function.name.c_str()) == name;
      if ((name.empty() && !function.beside) || function.name == name || is_members) {
        found.push_back({package, function});
        candidates.push_back(printable(package.members ? names.back() : qualified));
      }
    }
  }
  if (found.size() > 1) {
    fail("{} has several functions{}\n  name one of: {}", origin, name.empty() ? "" : " " + quote(name),
         joined(candidates));
  }
  if (found.empty()) {
    for (const manifest::Descriptor& package : packages)
      manifest::refuse_internal(package.functions, package.internals, name, origin);
    fail("{} has no function {}{}", origin, quote(name),
         suggest_and_list(name, names, "functions", signatures));
  }
  return found[0];
}

}  // namespace mlpk::cli
