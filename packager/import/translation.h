// The one message in which an importer lists all that it cannot compile.
#pragma once

#include <string>
#include <vector>

namespace mlpk::import {

// Fails if there is any problem. Each is listed once, in order, with its further lines indented below it.
void refuse_problems(const std::string& model, const std::vector<std::string>& problems);

}  // namespace mlpk::import
