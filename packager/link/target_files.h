// What a link adds under targets/T: its own sources and objects, the one library, and the loader's code.
#pragma once

#include "packager/link/system.h"
#include "packager/package/contents.h"

namespace mlpk::link {

// Adds a machine's files, its symbols and its entry in the manifest. `contents` has all the headers and the
// members' files.
void add_target(const System& system, size_t machine, package::Contents& contents);

// At least sizeof(NAME_instance) on any machine.
int64_t instance_bound(const System& system, const package::Contents& contents);

}  // namespace mlpk::link
