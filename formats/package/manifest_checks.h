// What the field types of a manifest cannot say. Whoever has a manifest that passed may index by rank and by
// function, add its sizes, search its lists, and use the names of its packages and targets as file names.
#pragma once

#include <string_view>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// Of its text, before that is read.
void check_size(size_t bytes, std::string_view origin);

// These fail at `at`.
void check(const value::Cursor& at, const Manifest& manifest);
void check(const value::Cursor& at, const Descriptor& descriptor);

}  // namespace mlpk::manifest
