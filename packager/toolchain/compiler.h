// Compiles C to object files with Clang, inside this process and without touching the disk.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/file.h"

namespace mlpk::toolchain {

// All that the compiler can see, by relative path. The freestanding standard headers are built in.
using FileTree = std::map<std::string, Bytes>;

// What every generated file is compiled with. GCC takes them too.
std::span<const std::string> common_flags();

// The object depends only on the arguments. Any number of threads may call this at once. The sources are
// generated ones, so an error in them is an InternalError.
Bytes compile_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags);

// "19.1.7"
std::string llvm_version();

}  // namespace mlpk::toolchain
