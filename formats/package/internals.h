// The answer to a user who names a function that a package keeps to itself.
#pragma once

#include <span>
#include <string_view>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// Fails, with the public functions that use it, if the name is an internal function's and no public one's.
void refuse_internal(std::span<const Function> functions, std::span<const Internal> internals,
                     std::string_view name, std::string_view origin);

}  // namespace mlpk::manifest
