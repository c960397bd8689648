// Small pieces of text handling for the front end and the back ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "formats/base/text.h"

namespace mlpk::schema {

std::vector<std::string> split_words(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::string escape(const std::string& line);  // for the inside of a literal in double quotes

bool is_identifier(std::string_view name);
std::string snake_case(std::string_view name);  // "HeaderFile" gives "header_file"
std::string upper_case(std::string_view name);  // with underscores for punctuation

// The name, with an underscore after it if it is one of the words in `keywords`.
std::string avoid(std::string_view name, std::string_view keywords);

// The words of `text` as lines short enough for a comment. The first starts with `first`, the rest with
// `next`.
std::string wrap(std::string_view text, std::string_view first, std::string_view next);
inline std::string wrap(std::string_view text, std::string_view prefix) { return wrap(text, prefix, prefix); }

// `open`, the items with commas between them, and `close`; with an item a line where one line is too long.
std::string bracket(std::string_view open, const std::vector<std::string>& items, std::string_view close);

inline constexpr size_t kLineWidth = 110;

}  // namespace mlpk::schema
