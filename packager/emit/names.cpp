#include "packager/emit/names.h"

#include <fmt/core.h>

#include <algorithm>

namespace mlpk::emit {
namespace {

// Each between spaces. Names that start with an underscore never come out, so they are not here.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename"
    " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
    " NULL offsetof i386 linux unix stddef stdint size_t ptrdiff_t intptr_t uintptr_t"
    " int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_printable(char c) { return c >= ' ' && c <= '~'; }
bool continues_utf8(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

}  // namespace

std::string c_word(std::string_view name) {
  std::string word;
  for (const char c : name) {
    if (!continues_utf8(c)) word += is_letter(c) || is_digit(c) ? c : '_';
  }
  return word;
}

std::string c_identifier(std::string_view name) {
  std::string word = c_word(name);
  word.erase(0, word.find_first_not_of('_'));
  const std::string upper = upper_case(word);
  if (word.empty()) return "unnamed";
  if (is_digit(word[0]) || upper == "MLPK" || upper.starts_with("MLPK_")) return "m_" + word;
  return kReserved.find(' ' + word + ' ') == std::string_view::npos ? word : word + '_';
}

std::string NameScope::add_exactly(const std::string& identifier) {
  std::string candidate = identifier;
  for (int number = 2; !taken_.insert(upper_case(candidate)).second; ++number) {
    candidate = fmt::format("{}_{}", identifier, number);
  }
  return candidate;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return result;
}

std::string c_comment_text(std::string_view text) {
  std::string result;
  for (const char original : text) {
    if (continues_utf8(original)) continue;
    const char c = is_printable(original) && original != '\\' ? original : '_';
    const char last = result.empty() ? ' ' : result.back();
    if ((last == '*' && c == '/') || (last == '/' && c == '*') || (last == '?' && c == '?')) result += ' ';
    result += c;
  }
  return result;
}

std::string c_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    // An escaped question mark cannot form a trigraph, and three octal digits cannot swallow a fourth.
    if (c == '"' || c == '\\' || c == '?') result += '\\';
    result += is_printable(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return result + '"';
}

}  // namespace mlpk::emit
