// Paths, as the file system understands them.
#pragma once

#include <string>
#include <vector>

namespace mlpk {

// "models/" for "models/a.onnx", and "./" for "a.onnx".
std::string folder_of(const std::string& path);

// With its links followed, or as it is if there is no such file.
std::string resolved(const std::string& path);

// These follow links, and are false where the path cannot be reached.
bool path_exists(const std::string& path);
bool folder_exists(const std::string& path);
bool file_exists(const std::string& path);  // a regular one

// The paths of all that a folder holds, sorted. None if it cannot be read.
std::vector<std::string> paths_in(const std::string& folder);

// Whether both exist and are one file, under whatever names.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace mlpk
