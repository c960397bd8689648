#include "formats/text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "formats/error.h"
#include "formats/escape.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMark = "\xef\xbb\xbf";
constexpr std::string_view kWayOut = "\n  save it as UTF-8";

// What Windows-1252 has at 0x80 to 0x9f. Elsewhere it agrees with Unicode.
constexpr std::u32string_view kWindows = U"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";

void append_utf8(char32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const int followers = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xff80 >> followers) | (code >> (6 * followers)));
  for (int i = followers - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

bool is_character(char32_t code) { return code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff); }

struct Wide {
  size_t unit;
  bool big_endian;
};

// Without a mark, the zero halves of digits, spaces and line ends give UTF-16 away.
std::optional<Wide> wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return Wide{4, false};
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return Wide{4, true};
  if (bytes.starts_with("\xff\xfe")) return Wide{2, false};
  if (bytes.starts_with("\xfe\xff")) return Wide{2, true};
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == 0 ? 1 : 0;
  if (bytes.size() % 2 != 0 || std::max(zeros[0], zeros[1]) * 32 <= bytes.size()) return std::nullopt;
  return Wide{2, zeros[0] > zeros[1]};
}

std::string from_wide(std::string_view bytes, Wide wide, std::string_view origin) {
  const auto take = [&] {
    if (bytes.size() < wide.unit) fail("{} is cut short within a UTF-{} character", origin, 8 * wide.unit);
    char32_t unit = 0;
    for (size_t i = 0; i < wide.unit; ++i)
      unit = unit << 8 | static_cast<uint8_t>(bytes[wide.big_endian ? i : wide.unit - 1 - i]);
    bytes.remove_prefix(wide.unit);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take();
    if (wide.unit == 2 && code >> 10 == 0xd800 >> 10) {
      const char32_t low = take();
      if (low >> 10 == 0xdc00 >> 10) code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    if (!is_character(code)) fail("{} is not text, or is damaged UTF-{}{}", origin, 8 * wide.unit, kWayOut);
    append_utf8(code, text);
  }
  return text;
}

// In one pass, since Windows ends lines with both characters and old Macs with the first.
std::string with_plain_lines(std::string_view text, std::string_view origin) {
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  if (text.ends_with('\x1a')) text.remove_suffix(1);  // as DOS ends a file
  std::string result;
  result.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\x1b')) {
      fail("{} is not text: line {} has the control character 0x{:02x}{}", origin,
           std::ranges::count(result, '\n') + 1, byte, kWayOut);
    }
    if (byte != '\r') result += text[i];
    if (byte == '\r' && !text.substr(i).starts_with("\r\n") && !text.substr(i).starts_with("\r\r\n"))
      result += '\n';
  }
  return result;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view origin, const Notes& note) {
  if (const std::optional<Wide> wide = wide_encoding(bytes))
    return with_plain_lines(from_wide(bytes, *wide, origin), origin);

  std::string text = with_plain_lines(bytes, origin);
  size_t sequences = bytes.starts_with(kMark) ? 1 : 0;
  std::optional<size_t> stray;
  for (size_t i = 0; i < text.size(); ++i) {
    if (static_cast<uint8_t>(text[i]) < 0x80) continue;
    if (const size_t length = first_character(std::string_view(text).substr(i)).length) {
      ++sequences;
      i += length - 1;
    } else if (!stray) {
      stray = i;
    }
  }
  if (!stray) return text;
  if (sequences > 0) {
    fail("{} is partly UTF-8, but line {} is in another encoding{}", origin,
         std::ranges::count(text.substr(0, *stray), '\n') + 1, kWayOut);
  }

  if (note) note(fmt::format("{} is not UTF-8, so it is read as Windows-1252", origin));
  std::string result;
  for (const char byte : text) {
    const char32_t code = static_cast<uint8_t>(byte);
    append_utf8(code >= 0x80 && code < 0xa0 ? kWindows[code - 0x80] : code, result);
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::array kSpaces = {" "sv,      "\t"sv,     "\n"sv,     "\r"sv,     "\f"sv,
                                  "\u00a0"sv, "\u200b"sv, "\u202f"sv, "\u3000"sv, kMark};
  const auto is_graphic = [](char c) { return c > ' ' && c < '\x7f'; };
  for (size_t before = 0; before != text.size();) {
    if (is_graphic(text.empty() ? '.' : text.front()) && is_graphic(text.empty() ? '.' : text.back())) break;
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string loose_name(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

}  // namespace mlpk
