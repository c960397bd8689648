// Files that name a model's classes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/base/text.h"

namespace mlpk {

// One name a line, with or without its index before it; a CSV table of those; a JSON array; or a JSON object
// from indices to names or back, also as the "id2label" of a configuration. Fails unless there are as many
// names as one of `class_counts`.
std::vector<std::string> read_labels(std::string_view bytes, const std::string& origin,
                                     std::span<const int64_t> class_counts, const Notes& note);

}  // namespace mlpk
