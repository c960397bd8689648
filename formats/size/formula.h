// Sizes from text: the reverse of to_string().
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "formats/size/dim.h"

namespace mlpk::ir {

using Resolve = std::function<Dim(const std::string& name)>;

// Numbers, names, + - * /, brackets, min, max and floordiv. A name is a word, or one of `names`, which may
// hold any characters. They are resolved from left to right. Fails for anything else, and for a formula too
// large.
Dim parse_formula(std::string_view text, std::span<const std::string> names, const Resolve& resolve);

}  // namespace mlpk::ir
