#include "cli/registry/challenge.h"

#include <algorithm>

#include "formats/base/text.h"

namespace mlpk::oci {
namespace {

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string take_until(std::string_view& text, std::string_view ends) {
  std::string word(text.substr(0, text.find_first_of(ends)));
  text.remove_prefix(word.size());
  return word;
}

std::string take_value(std::string_view& text) {
  if (!text.starts_with('"')) return take_until(text, " \t,");
  std::string value;
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

}  // namespace

std::vector<Challenge> parse_challenges(std::string_view header) {
  std::vector<Challenge> challenges;
  for (skip(header, " \t,"); !header.empty(); skip(header, " \t,")) {
    const std::string word = lower_case(take_until(header, " \t,="));
    skip(header, " \t");
    if (!header.starts_with('=')) {
      challenges.push_back({word});
      continue;
    }
    skip(header, "= \t");
    const std::string value = take_value(header);
    if (!challenges.empty()) challenges.back().parameters.emplace(word, value);
  }
  return challenges;
}

}  // namespace mlpk::oci
