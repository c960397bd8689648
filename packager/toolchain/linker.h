// Links ELF shared objects and WebAssembly modules with LLD, inside this process.
#pragma once

#include <span>
#include <string>

#include "formats/base/file.h"

namespace mlpk::toolchain {

// Does not touch the disk. `flags` are further flags of LLD.
Bytes link_shared(std::span<const Bytes> objects, std::span<const std::string> flags);

// From every member of a static library. That may be large, so it and the result wait on the disk of
// `destination`, in files with no name.
Bytes link_shared(const Bytes& library, std::span<const std::string> flags, const std::string& destination);

// A module that imports nothing. It exports its memory, __heap_base, and what `exports` marks. The library's
// functions take at most `stack_bytes`.
Bytes link_wasm(const Bytes& exports, const Chunks& library, int64_t stack_bytes);

}  // namespace mlpk::toolchain
