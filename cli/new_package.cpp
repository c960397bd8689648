#include "cli/new_package.h"

#include "cli/console.h"
#include "formats/base/file.h"
#include "formats/base/suggest.h"
#include "packager/ctext/names.h"

namespace mlpk::cli {

std::string package_name(const Value& given, const std::string& path) {
  constexpr size_t kMaxNameLength = 128;  // files are named after the package
  const std::string identifier = c_identifier(given.value_or(path_stem(path)).substr(0, kMaxNameLength));
  if (given && identifier != *given) {
    misuse("--name takes a C identifier that is not reserved, but has {}\n  did you mean {}?", quote(*given),
           quote(identifier));
  }
  const std::string trouble = trouble_with_package(identifier);
  if (trouble.empty()) return identifier;
  if (given) {
    note(fmt::format("C programs may not compile with a package called {}: {}\n  choose another name",
                     identifier, trouble));
    return identifier;
  }
  note(fmt::format("the package is called {}_, since C programs may not compile with {}: {}", identifier,
                   identifier, trouble));
  return identifier + '_';
}

std::string package_summary(const std::string& path, const manifest::Manifest& manifest) {
  std::string summary = fmt::format("{} for {}", path, joined(manifest.options.targets));
  for (const manifest::Function& function : manifest.functions)
    summary += "\n  " + printable(manifest::signature_text(function));
  return summary;
}

}  // namespace mlpk::cli
