// The values of a free dimension that are known to fit a model, where not all do.
#pragma once

#include <string>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// The one of them that is nearest to `size`, which is in the dimension's range.
int64_t nearest_working(const Dimension& dimension, int64_t size);

// "a multiple of 32", "at least 5"
std::string rule_text(const Dimension& dimension);

}  // namespace mlpk::manifest
