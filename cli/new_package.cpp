#include "cli/new_package.h"

#include <sys/stat.h>

#include "cli/console.h"
#include "formats/file.h"
#include "formats/suggest.h"
#include "packager/emit/names.h"

namespace mlpk::cli {

std::string package_name(const Value& given, const std::string& path) {
  constexpr size_t kMaxNameLength = 128;  // files are named after the package
  const std::string identifier =
      emit::c_identifier(given.value_or(path_stem(path)).substr(0, kMaxNameLength));
  if (given && identifier != *given) {
    misuse("--name takes a C identifier that is not reserved, but has {}\n  did you mean {}?", quote(*given),
           quote(identifier));
  }
  const std::string trouble = emit::trouble_with_package(identifier);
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

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace mlpk::cli
