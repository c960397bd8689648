// Whether a schema still serves the files and the programs that were made with a released one.
#pragma once

#include <string>
#include <vector>

#include "formats/schema/tool/generated/ir.h"

namespace mlpk::schema {

// The IR of the stable declarations without their doc strings, one declaration a line.
std::string snapshot(const Schema& schema);

// One line for each change that breaks something; none if `current` is compatible.
std::vector<std::string> incompatibilities(const Schema& released, const Schema& current);

}  // namespace mlpk::schema
