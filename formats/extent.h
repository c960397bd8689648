// The formulas in a manifest's shapes, with other words for their dimensions.
#pragma once

#include <functional>
#include <string>

#include "formats/manifest.h"

namespace mlpk::manifest {

// Whether the byte can be part of a dimension's name or of a number in a formula.
bool is_word_character(unsigned char c);

// One of the function's extents without spaces, and with `spell` of each free or data-dependent dimension in
// place of its name: "2*seq + 1" may become "2*$0+1". Dimensions are visited from left to right.
std::string respell(const Function& function, const Extent& extent,
                    const std::function<std::string(const Dimension&)>& spell);

}  // namespace mlpk::manifest
