// The hand-written headers of packager/prelude, which are built into the program.
#pragma once

#include <string_view>
#include <vector>

#include "packager/ctext/source_file.h"

namespace mlpk::emit {

// Adds the prelude's headers that `text` includes, and those that they include, unless they are there.
void add_prelude_headers(std::string_view text, std::vector<SourceFile>& files);

}  // namespace mlpk::emit
