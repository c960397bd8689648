// The man page, made from the commands' own definitions.
#pragma once

#include "cli/program.h"

namespace mlpk::cli::manual {

// The program's page for section 1, in the man macros of roff.
std::string man_page(const Program& program);

}  // namespace mlpk::cli::manual
