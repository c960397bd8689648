#include "formats/base/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace mlpk {
namespace {

std::string escape_bytes(std::string_view text, bool keeps_nul) {
  std::string result;
  while (!text.empty()) {
    const size_t length = text[0] == '\0' && !keeps_nul ? 0 : first_character(text).length;
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return {};
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> kSmallest = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code < kSmallest[length - 2] || is_surrogate || code > 0x10ffff ? Character{}
                                                                         : Character{code, length};
}

bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string valid_utf8(std::string_view text) { return escape_bytes(text, true); }

std::string stored_name(std::string_view name) { return escape_bytes(name, false); }

// Valid JSON has ASCII's controls only between its tokens, and the others only in strings.
std::string printable_json(std::string_view json) {
  std::string result;
  result.reserve(json.size());
  while (!json.empty()) {
    const auto [code, length] = first_character(json);
    if (!is_control(code) || code == '\n' || code == '\t') {
      result += json.substr(0, length);
    } else if (code >= ' ') {
      result += fmt::format("\\u{:04x}", uint32_t{code});
    }
    json.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace mlpk
