#include "formats/base/text.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMark = "\xef\xbb\xbf";

bool is_binary(unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\x1b'); }

// Windows ends lines with both characters, and old Macs with the first.
std::string with_plain_lines(std::string_view text) {
  std::string result;
  for (size_t end = 0; (end = text.find('\r')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    result += text.substr(0, end);
    if (!text.substr(end).starts_with("\r\n") && !text.substr(end).starts_with("\r\r\n")) result += '\n';
  }
  return result += text;
}

Decoded recoded(std::string_view bytes, const char* source, const char* target) {
  iconv_t converter = iconv_open(target, source);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    fail("this system's iconv cannot convert {} to {}", source, target);
  Decoded result;
  char* from = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  std::array<char, 1 << 14> piece{};
  for (bool has_more = left > 0; has_more;) {
    char* to = piece.data();
    size_t room = piece.size();
    has_more = iconv(converter, &from, &left, &to, &room) == static_cast<size_t>(-1) && errno == E2BIG;
    result.text.append(piece.data(), to);
  }
  iconv_close(converter);
  result.is_whole = left == 0;
  return result;
}

}  // namespace

Decoded from_encoding(std::string_view bytes, const char* encoding) {
  return recoded(bytes, encoding, "UTF-8");
}
Decoded to_encoding(std::string_view text, const char* encoding) { return recoded(text, "UTF-8", encoding); }

std::string decode_text(std::string_view bytes, std::string_view origin, int64_t first_line) {
  while (bytes.starts_with(kMark)) bytes.remove_prefix(kMark.size());
  if (bytes.ends_with('\x1a')) bytes.remove_suffix(1);  // as DOS ends a file
  const Decoded decoded = from_encoding(bytes, "UTF-8");
  std::string text = with_plain_lines(decoded.text);
  const auto stop = std::ranges::find_if(text, is_binary);
  if (decoded.is_whole && stop == text.end()) return text;
  fail("{} is not UTF-8 text: line {} has {}\n  save it as UTF-8, which a spreadsheet calls \"CSV UTF-8\"",
       origin, first_line + std::count(text.begin(), stop, '\n'),
       stop != text.end() ? "a control character, as UTF-16 or binary data would"
                          : "bytes of another encoding, such as UTF-16 or Windows-1252");
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

int64_t parse_integer(std::string_view text, std::string_view what, int64_t min, int64_t max) {
  const auto value = parse_all<int64_t>(text);
  if (!value || *value < min || *value > max)
    misuse("{} takes a whole number from {} to {}, but has {}", what, min, max, quote(text));
  return *value;
}

void check_choice(const std::string& text, std::string_view what, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, text) > 0) return;
  misuse("{} does not take {}{}", what, quote(text), suggest_and_list(text, choices, "choices"));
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
