#include "cli/build/depfile.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"

namespace mlpk::cli {
namespace {

namespace fs = std::filesystem;

// A model names its external files, and Make runs what follows a semicolon. What has no spelling that Make,
// Ninja and CMake all read alike is refused.
std::string escaped(const fs::path& path) {
  constexpr std::string_view kEscaped = " #:";
  const std::string whole = fs::absolute(path).string();
  std::string text;
  for (size_t i = 0; i < whole.size(); ++i) {
    const char c = whole[i];
    const bool escapes_next =
        c == '\\' && (i + 1 == whole.size() || kEscaped.find(whole[i + 1]) != std::string::npos);
    if (static_cast<unsigned char>(c) < ' ' || c == ';' || c == '|' || escapes_next)
      fail("--depfile cannot list {}, because of its {}\n  rename it", quote(path.string()), quote({&c, 1}));
    if (kEscaped.find(c) != std::string::npos) text += '\\';
    if (c == '$') text += '$';
    text += c;
  }
  return text;
}

}  // namespace

std::string dependency_rule(const std::string& package, const std::vector<std::string>& files) {
  std::set<std::string> listed;
  for (const std::string& file : files) {
    listed.insert(escaped(file));
    for (const std::string& inner : paths_in(file)) listed.insert(escaped(inner));
  }
  // To Make, a first file with '=' sets a variable, and one with "!=" runs a command.
  std::vector<std::string> ordered(listed.begin(), listed.end());
  const auto is_plain = [](const std::string& file) { return file.find('=') == std::string::npos; };
  const auto plain = std::ranges::find_if(ordered, is_plain);
  if (plain == ordered.end()) {
    ordered.insert(ordered.begin(), "/dev/null");
  } else {
    std::iter_swap(ordered.begin(), plain);
  }
  std::string rule = escaped(package) + ":";
  for (const std::string& file : ordered) rule += " \\\n  " + file;
  return rule + "\n";
}

}  // namespace mlpk::cli
