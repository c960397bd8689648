// The C that a link adds to its members.
#pragma once

#include <string>

#include "packager/link/system.h"

namespace mlpk::link {

// NAME.h, which includes the members' headers.
std::string emit_header(const System& system);

// NAME_entry.c for one machine: init, reset, bind and the typed functions.
std::string emit_entry_points(const System& system, size_t machine);

// NAME_metadata.c for one machine.
std::string emit_metadata(const System& system, size_t machine);

// Of the members' builds together.
std::string build_id(const System& system, size_t machine);

}  // namespace mlpk::link
