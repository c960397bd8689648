// How much flash and RAM a target's library takes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

struct Footprint {
  int64_t flash = 0;      // code, tables and weights
  int64_t workspace = 0;  // this and the stack are the most over the functions
  int64_t stack = 0;
};

inline Footprint footprint(const Target& target) {
  Footprint result{.flash = target.code_bytes + target.weights.size};
  for (const TargetFunction& function : target.functions) {
    result.workspace = std::max(result.workspace, function.workspace_bytes);
    result.stack = std::max(result.stack, function.stack_bytes);
  }
  return result;
}

}  // namespace mlpk::manifest
