// An order for keeping lists of sizes in a map. It says nothing about magnitude.
#pragma once

#include <algorithm>
#include <span>

#include "formats/size/dim.h"

namespace mlpk::ir {

struct ByNormalForm {
  bool operator()(std::span<const Dim> a, std::span<const Dim> b) const {
    return std::ranges::lexicographical_compare(a, b,
                                                [](const Dim& x, const Dim& y) { return compare(x, y) < 0; });
  }
};

}  // namespace mlpk::ir
