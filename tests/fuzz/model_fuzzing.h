// What the targets for models share.
#pragma once

#include <array>

#include "packager/import/ports.h"
#include "tests/fuzz/fuzzing.h"

namespace mlpk::fuzz {

// Gives each free dimension a range, as a user would have to. The model chooses which, by the length of the
// dimension's name or else of the input's.
inline import::Options with_free_sizes(const std::vector<import::DeclaredInput>& inputs) {
  constexpr auto kRanges = std::to_array<import::SizeRange>({{0, 5}, {2, 2}, {1, 9}, {1, int64_t{1} << 25}});
  import::Options options;
  for (const import::DeclaredInput& input : inputs) {
    if (!input.shape || input.has_default) continue;
    std::vector<import::SizeRange>& sizes = options.shapes[input.name];
    for (const import::DeclaredDim& dim : *input.shape) {
      const size_t choice = (dim.name.empty() ? input.name : dim.name).size() % kRanges.size();
      sizes.push_back(dim.size ? import::SizeRange{*dim.size, *dim.size} : kRanges[choice]);
    }
  }
  return options;
}

}  // namespace mlpk::fuzz
