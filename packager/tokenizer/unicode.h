// Unicode, as the `tokenizers` package has it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "packager/tokenizer/tables.h"

namespace mlpk::tokenizer {

// From a list such as "41-5a 5f", as generated/unicode_classes.h has them.
CodePoints points_of(std::string_view list);

std::string utf8(int32_t point);
CodePoints white_space();
CodePoints word_letters();
CodePoints class_named(std::string_view name);  // for ops::parse_regex()

PointValues letter_kinds();  // see mlpk_letter
PointValues combining_classes();
PointValues cluster_classes();

using Replacements = std::map<int32_t, std::string>;
Replacements lower_cases();
Replacements decompositions(bool with_compatibility);
std::map<std::pair<uint32_t, uint32_t>, uint32_t> compositions();

// Byte-level vocabularies spell each byte as one printable character. Empty unless all of the token is such.
std::string bytes_of_token(std::string_view token);

}  // namespace mlpk::tokenizer
