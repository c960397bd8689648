// From YAML modules to the IR. docs/schema.md describes the language.
#pragma once

#include <string>
#include <vector>

#include "formats/schema/tool/generated/ir.h"

namespace mlpk::schema {

// Each module may use what is declared before it. Fails with the first mistake of every declaration that has
// one, each with its file, line and column.
Schema read_modules(const std::vector<std::string>& paths);

}  // namespace mlpk::schema
