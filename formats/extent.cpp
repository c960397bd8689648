#include "formats/extent.h"

#include <cctype>

namespace mlpk::manifest {
namespace {

// A name may hold any characters, so the longest that fits is taken.
const Dimension* named_first(const Function& function, std::string_view text) {
  const Dimension* longest = nullptr;
  for (const auto* group : {&function.free_dims, &function.data_dims}) {
    for (const Dimension& dimension : *group) {
      const size_t size = dimension.name.size();
      if (size == 0 || !text.starts_with(dimension.name)) continue;
      if (size < text.size() && is_word_character(text[size])) continue;
      if (longest == nullptr || size > longest->name.size()) longest = &dimension;
    }
  }
  return longest;
}

}  // namespace

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

std::string respell(const Function& function, const Extent& extent,
                    const std::function<std::string(const Dimension&)>& spell) {
  if (const auto* fixed = std::get_if<int64_t>(&extent)) return std::to_string(*fixed);
  const std::string_view formula = std::get<std::string>(extent);
  std::string text;
  for (size_t at = 0; at < formula.size();) {
    const bool starts_word = at == 0 || !is_word_character(formula[at - 1]);
    if (const Dimension* dimension = starts_word ? named_first(function, formula.substr(at)) : nullptr) {
      text += spell(*dimension);
      at += dimension->name.size();
    } else if (const char c = formula[at++]; c != ' ') {
      text += c;
    }
  }
  return text;
}

}  // namespace mlpk::manifest
