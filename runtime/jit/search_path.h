// Folders in which the package NAME is the file NAME.mlpk. Finding one reads neither the folders nor any
// other file, so it costs the same however many there are.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace mlpk::jit {

// Two are equal if the file has not been written or replaced in between.
struct FoundFile {
  std::string path;
  std::array<int64_t, 5> stamp{};
  bool operator==(const FoundFile&) const = default;
};

// The regular files of that name, in the folders' order. One that several folders lead to is given once.
std::vector<FoundFile> find_files(const std::vector<std::string>& folders, const std::string& package);

// A line to append to a message: the paths that were tried, and why where a folder is at fault.
std::string searched_line(const std::vector<std::string>& folders, const std::string& package);

// The names of the packages that the folders seem to hold, for suggestions.
std::vector<std::string> package_names(const std::vector<std::string>& folders);

}  // namespace mlpk::jit
