// Values that are not known at build time: what to tell the user.
#pragma once

#include <string>

#include "packager/import/onnx/scope.h"

namespace mlpk::import {

// Lines to append to a message: what the value depends on, and the flags that would fix each of those.
std::string ways_to_know(Translation& translation, ir::Value value);
std::string ways_to_know(Translation& translation, const ir::Dim& size);

// The same for a size, which --bound can name.
std::string ways_to_bound(Translation& translation, ir::Value value, const std::string& name);

}  // namespace mlpk::import
