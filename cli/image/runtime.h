// What an image needs in order to run a package: mlpack-runtime, and the shared libraries that it names.
#pragma once

#include <string_view>
#include <vector>

#include "formats/package/archive.h"

namespace mlpk::cli {

// Where they go, from the image's root.
inline constexpr std::string_view kRuntimePath = "usr/bin/mlpack-runtime";
inline constexpr std::string_view kLibraryFolder = "usr/lib";

// The program is the one beside this one, and the libraries are this machine's.
std::vector<NewMember> runtime_files();

}  // namespace mlpk::cli
