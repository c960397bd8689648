#include "cli/command.h"

#include <algorithm>

#include "formats/base/suggest.h"

namespace mlpk::cli {

Command with_group(Command command, const std::string& group, std::vector<Flag> flags) {
  for (Flag& flag : flags) command.flags.emplace_back(std::move(flag)).group = group;
  return command;
}

const std::string& required(const Value& value, std::string_view what) {
  if (!value) misuse("{} is missing", what);
  return *value;
}

int64_t parse_size(const std::string& text, std::string_view flag) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = lower_case(text.substr(digits));
  int shift = 0;
  for (const std::string letter : {"", "k", "m", "g"}) {
    if (digits > 0 && (unit == letter || unit == letter + "b" || unit == letter + "ib"))
      return parse_integer(text.substr(0, digits), flag, 0, int64_t{1} << 32) << shift;
    shift += 10;
  }
  misuse("{} takes a size such as 4096, 64K or 2M, but has {}", flag, quote(text));
}

std::optional<bool> is_first(const Value& text, std::string_view flag, const Values& choices) {
  if (!text) return std::nullopt;
  check_choice(*text, flag, choices);
  return *text == choices[0];
}

}  // namespace mlpk::cli
