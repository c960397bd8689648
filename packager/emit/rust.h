// The crate that `--bindings rust` adds to a package: safe typed calls that need neither std nor an
// allocator.
#pragma once

#include <vector>

#include "formats/manifest.h"
#include "packager/emit/code.h"

namespace mlpk::emit {

// The files are named by their paths within the crate, which finds its library from bindings/rust/. Only the
// manifest's name, functions and targets are used.
std::vector<SourceFile> rust_crate(const manifest::Manifest& manifest);

}  // namespace mlpk::emit
