// Values that are not known at build time: what can still be done with them, and what to tell the user.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "packager/import/onnx/scope.h"

namespace mlpk::import {

// The elements of a small integer tensor as sizes. Those that depend on data become newly bound symbols,
// provided that their producers bound them.
std::optional<std::vector<ir::Dim>> bounded_sizes(Translation& translation, ir::Value value);

// Lines to append to a message: what the value depends on, and the flags that would fix each of those.
std::string ways_to_know(Translation& translation, ir::Value value);
std::string ways_to_know(Translation& translation, const ir::Dim& size);

}  // namespace mlpk::import
