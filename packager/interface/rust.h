// The crate that `--bindings rust` adds to a package: safe typed calls that need neither std nor an
// allocator.
#pragma once

#include <optional>
#include <vector>

#include "formats/package/manifest.h"
#include "packager/ctext/source_file.h"

namespace mlpk::interface {

// The files are named by their paths within the crate, which finds its library from bindings/rust/. Only the
// manifest's name, functions and targets are used. A linked package gives the size of its instance, which
// does not follow from those.
std::vector<SourceFile> rust_crate(const manifest::Manifest& manifest,
                                   std::optional<int64_t> instance_bytes = {});

}  // namespace mlpk::interface
