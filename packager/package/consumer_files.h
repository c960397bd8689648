// The files with which Make, CMake and pkg-config use an unpacked package. Their text is in templates/.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "packager/ctext/source_file.h"
#include "packager/package/contents.h"

namespace mlpk::package {

// cmake/ and pkgconfig/.
std::vector<Item> discovery_files(const manifest::Manifest& manifest);

// A target's src/Makefile, which with_weights_offset() completes.
std::string makefile(const std::string& name, const manifest::Target& target,
                     const toolchain::DataSymbol& weights, bool weights_in_c,
                     std::span<const SourceFile> sources);
std::string with_weights_offset(const std::string& makefile, int64_t offset);

// NAME_weights.c, for projects that compile the sources themselves with any C compiler.
std::string weights_source(const toolchain::DataSymbol& symbol, const Chunks& weights);

}  // namespace mlpk::package
