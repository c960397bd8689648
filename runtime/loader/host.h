// What this machine can run.
#pragma once

#include <string>
#include <string_view>

#include "formats/base/file.h"
#include "formats/package/manifest.h"

namespace mlpk::loader {

// Whether a target has loadable code for this kind of processor, whatever features it needs.
bool has_host_code(const manifest::Manifest& manifest);

// The first target with loadable code that this CPU runs. Fails with what is missing.
const manifest::Target& host_target(const manifest::Manifest& manifest, std::string_view origin);

// Null where the target has no code for the loader.
const manifest::File* loadable_file(const manifest::Manifest& manifest, const manifest::Target& target);

// An ELF file or an archive of objects, for any machine.
bool looks_like_library(const Bytes& bytes);

// Fails with the way out unless this is a shared library for this machine.
void require_host_library(const Bytes& bytes, const manifest::Descriptor& descriptor,
                          std::string_view origin);

}  // namespace mlpk::loader
