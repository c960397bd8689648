#include "formats/base/suggest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/base/escape.h"
#include "mlpk/suggest.h"

namespace mlpk {
namespace {

constexpr size_t kMostSuggestions = 3;
constexpr size_t kLongestLine = 100;
constexpr size_t kLongestTyped = 256;  // comparing two names may take the product of their lengths

std::string escape(std::string_view text, std::string_view also) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length > 0 && !is_control(code)) {
      if (also.find(text[0]) != std::string_view::npos) result += '\\';
      result += text.substr(0, length);
    } else if (length > 0 && code > 0xff) {
      result += fmt::format("\\u{:04x}", uint32_t{code});
    } else {
      for (const unsigned char byte : text.substr(0, std::max<size_t>(length, 1)))
        result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

}  // namespace

std::string quote(std::string_view name) { return '"' + escape(name, "\"\\") + '"'; }

std::string printable(std::string_view text) { return escape(text, ""); }

std::vector<std::string> suggestions(std::string_view wanted, std::span<const std::string> names) {
  if (wanted.size() > kLongestTyped) return {};
  const auto name_at = [](const void* list, size_t i) {
    const std::string& name = static_cast<const std::string*>(list)[i];
    return name.size() > kLongestTyped ? "" : name.c_str();
  };
  std::array<size_t, kMostSuggestions> best{};
  const size_t found = mlpk_suggest(std::string(wanted).c_str(), name_at, names.data(), names.size(),
                                    best.data(), best.size());
  return mapped<std::string>(std::span(best).first(found), [&](size_t position) { return names[position]; });
}

std::string did_you_mean(std::string_view wanted, std::span<const std::string> names) {
  const std::vector<std::string> close = suggestions(wanted, names);
  if (close.empty()) return {};
  std::string line = "\n  did you mean ";
  for (size_t i = 0; i < close.size(); ++i) {
    if (i > 0) line += i + 1 == close.size() ? " or " : ", ";
    line += quote(close[i]);
  }
  return line + "?";
}

std::string list_line(std::string_view plural, std::span<const std::string> entries) {
  if (entries.empty()) return fmt::format("\n  there are no {}", plural);
  std::string text;
  std::string line = fmt::format("  {}:", plural);
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string entry = printable(entries[i]);
    if (i > 0) line += ',';
    if (i > 0 && line.size() + entry.size() > kLongestLine) {
      text += '\n' + line;
      line = "   ";
    }
    line += ' ' + entry;
  }
  return text + '\n' + line;
}

std::string suggest_and_list(std::string_view wanted, std::span<const std::string> names,
                             std::string_view plural, std::span<const std::string> shown) {
  std::string text = did_you_mean(wanted, names);
  if (text.empty() && !names.empty()) text = "\n  no name is close to it";
  return text + list_line(plural, shown.empty() ? names : shown);
}

}  // namespace mlpk
