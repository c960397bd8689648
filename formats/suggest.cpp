#include "formats/suggest.h"

#include <fmt/core.h>

#include <array>

#include "mlpk/suggest.h"

namespace mlpk {
namespace {

constexpr size_t kMostSuggestions = 3;
constexpr size_t kLongestLine = 100;
constexpr size_t kLongestTyped = 256;  // comparing two names may take the product of their lengths

// The length of the UTF-8 sequence that starts `text`, or 0 for a control character or a stray byte.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;

  // The second byte's range rules out the C1 controls, overlong forms, surrogates and values past Unicode.
  unsigned low = 0x80;
  unsigned high = 0xbf;
  if (lead == 0xc2 || lead == 0xe0) low = 0xa0;
  if (lead == 0xf0) low = 0x90;
  if (lead == 0xed) high = 0x9f;
  if (lead == 0xf4) high = 0x8f;
  if (byte(1) < low || byte(1) > high) return 0;

  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

std::string escape(std::string_view text, std::string_view also) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      result += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      if (also.find(text[0]) != std::string_view::npos) result += '\\';
      result += text.substr(0, length);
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
  std::vector<std::string> result(found);
  for (size_t i = 0; i < found; ++i) result[i] = names[best[i]];
  return result;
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
