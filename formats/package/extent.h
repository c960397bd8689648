// Whether the sizes in two functions' shapes are the same, whatever their dimensions are called.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "formats/package/manifest.h"
#include "formats/size/dim.h"

namespace mlpk::manifest {

class Sizes {
 public:
  // Gives the value of a free or data-dependent dimension. Dimensions are visited from left to right.
  using Resolve = std::function<ir::Dim(const Dimension&)>;

  // One of the function's extents. Other names, such as those of state, stand for themselves, and so does a
  // text that is no formula.
  ir::Dim size_of(const Function& function, const Extent& extent, const Resolve& resolve);

  // A symbol that stands for this dimension alone, even if it has only one value.
  ir::Dim symbol(const Dimension& dimension);

 private:
  std::map<const Dimension*, int> ids_;
  std::map<std::string, Dimension> unlisted_;
};

}  // namespace mlpk::manifest
