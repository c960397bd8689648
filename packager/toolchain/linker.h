// Links ELF shared objects with LLD, inside this process and without touching the disk.
#pragma once

#include <span>
#include <string>

#include "formats/file.h"

namespace mlpk::toolchain {

// Each input is an object or a static library, of which every member is taken. `flags` are further flags of
// LLD.
Bytes link_shared(std::span<const Bytes> inputs, std::span<const std::string> flags);

}  // namespace mlpk::toolchain
