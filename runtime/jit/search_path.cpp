#include "runtime/jit/search_path.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "formats/base/paths.h"
#include "formats/base/suggest.h"

namespace mlpk::jit {
namespace {

constexpr std::string_view kExtension = ".mlpk";

std::string path_in(const std::string& folder, const std::string& package) {
  return (std::filesystem::path(folder) / package).string().append(kExtension);
}

// Empty where the file is simply not there.
std::string obstacle(const std::string& folder, const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return S_ISREG(status.st_mode) ? "" : "not a regular file";
  if (errno != ENOENT) return std::generic_category().message(errno);
  return stat(folder.c_str(), &status) == 0 ? "" : "no such folder";
}

}  // namespace

std::vector<FoundFile> find_files(const std::vector<std::string>& folders, const std::string& package) {
  std::vector<FoundFile> files;
  for (const std::string& folder : folders) {
    FoundFile file = {path_in(folder, package)};
    struct stat status{};
    if (stat(file.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    file.stamp = {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    if (std::ranges::count(files, file.stamp, &FoundFile::stamp) == 0) files.push_back(std::move(file));
  }
  return files;
}

std::string searched_line(const std::vector<std::string>& folders, const std::string& package) {
  if (folders.empty()) return "\n  searched: nowhere, since the search path is empty";
  std::vector<std::string> places;
  for (const std::string& folder : folders) {
    const std::string path = path_in(folder, package);
    const std::string reason = obstacle(folder, path);
    places.push_back(reason.empty() ? path : path + " (" + reason + ")");
  }
  return list_line("searched", places);
}

std::vector<std::string> package_names(const std::vector<std::string>& folders) {
  std::vector<std::string> names;
  for (const std::string& folder : folders) {
    for (const std::filesystem::path path : paths_in(folder)) {
      if (path.extension() == kExtension) names.push_back(path.stem());
    }
  }
  return names;
}

}  // namespace mlpk::jit
