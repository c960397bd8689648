// The module that `--bindings js` adds to a package. What is the same for every package is in runtime/js.
#pragma once

#include <vector>

#include "formats/package/manifest.h"
#include "packager/ctext/source_file.h"

namespace mlpk::interface {

// NAME.mjs, its types and package.json. They expect NAME.wasm beside them.
std::vector<SourceFile> javascript_module(const manifest::Manifest& manifest);

// The C that makes NAME.wasm of the package's library.
SourceFile javascript_exports(const std::string& name);

}  // namespace mlpk::interface
