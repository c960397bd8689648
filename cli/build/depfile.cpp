#include "cli/build/depfile.h"

#include <filesystem>
#include <set>

#include "formats/error.h"
#include "formats/suggest.h"

namespace mlpk::cli {
namespace {

namespace fs = std::filesystem;

std::string escaped(const fs::path& path) {
  std::string text;
  for (const char c : fs::absolute(path).string()) {
    if (c == '\n') fail("--depfile cannot list {}, which has a line break", quote(path.string()));
    if (c == ' ' || c == '#' || c == ':') text += '\\';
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
    std::error_code error;
    for (fs::directory_iterator it(file, error), end; !error && it != end; it.increment(error))
      listed.insert(escaped(it->path()));
  }
  std::string rule = escaped(package) + ":";
  for (const std::string& file : listed) rule += " \\\n  " + file;
  return rule + "\n";
}

}  // namespace mlpk::cli
