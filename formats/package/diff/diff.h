// How one package differs from another, and which of the old one's callers that breaks. Typed callers are
// taken to be compiled again with the new header. The types come from formats/schema/diff.yaml.
#pragma once

#include "formats/package/diff/generated/diff.h"
#include "formats/package/package_file.h"

namespace mlpk::diff {

// It reads only the manifests. The sizes are those of the two files.
PackageDiff compare(const PackageFile& before, size_t size_before, const PackageFile& after,
                    size_t size_after);

}  // namespace mlpk::diff
