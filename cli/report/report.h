// The page that `mlpack inspect --html` writes: one file that needs no network.
//
// The package's text reaches the page only as JSON, and the script puts it nowhere but into text nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/package/package_file.h"

namespace mlpk::report {

// What `mlpack run --profile --json` printed.
struct ProfileFile {
  std::string path;
  Bytes content;
};

// Fails for a profile that is not of this package's kernels. `function` is the one to show first.
std::string html(const PackageFile& package, int64_t file_bytes, const std::vector<ProfileFile>& profiles,
                 const std::optional<std::string>& function);

}  // namespace mlpk::report
