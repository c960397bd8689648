// Marked regions of a hand-written file. A region lies between two comment lines, in any language's style:
//
//   /* mlpk-schema begin BACKEND NAME... */
//   /* mlpk-schema end */
#pragma once

#include <string>
#include <string_view>

#include "formats/schema/tool/generated/ir.h"

namespace mlpk::schema {

// The text with each region's inside replaced and every other byte kept. Fails, with `path` and the line, for
// a marker that is malformed or unpaired, and for a file that has none.
std::string fill_regions(const Schema& schema, std::string_view text, const std::string& path);

}  // namespace mlpk::schema
