// Paths, as the file system understands them.
#pragma once

#include <string>

namespace mlpk {

// "models/" for "models/a.onnx", and "./" for "a.onnx".
std::string folder_of(const std::string& path);

// With its links followed, or as it is if there is no such file.
std::string resolved(const std::string& path);

// Whether both exist and are one file, under whatever names.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace mlpk
