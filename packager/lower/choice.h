// Which generator writes a call: the cheapest, unless the user has asked for another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "packager/kernels/generators.h"
#include "packager/lower/program.h"

namespace mlpk::lower {

// A value of --schedule: [NODE=]ALGORITHM[:ROWSxVECTORS].
struct Override {
  std::string text;
  std::string node;  // empty for every call that the algorithm can compute
  const kernels::Generator* generator = nullptr;
  std::optional<kernels::Tile> tile;
};

// Fails for an unknown algorithm, or for a tile that it cannot take.
Override parse_override(const std::string& text);

struct Choice {
  const kernels::Generator* generator = nullptr;
  const Override* override = nullptr;  // that decided it, if one did
};

// The last override that can apply wins. Records the costs and the schedule in `version`, and gives the
// kernel that schedule. `settings` are the kernel's.
Choice choose(kernels::Kernel& kernel, kernels::Settings& settings,
              const std::vector<const Override*>& overrides, Version& version);

}  // namespace mlpk::lower
