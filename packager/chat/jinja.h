// As much of Jinja as chat templates use. The C++ libraries of that name either lack Python's methods and
// expressions, or are in no distribution.
#pragma once

#include <string_view>

#include "packager/chat/value.h"

namespace mlpk::chat {

using Template = std::function<std::string(Map variables)>;

// White space around blocks is trimmed as `transformers` has Jinja do. Both this and the result fail with a
// clause.
Template parse_template(std::string_view text);

}  // namespace mlpk::chat
