#include "formats/schema/tool/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace mlpk::schema {

std::vector<std::string> split_words(std::string_view text) {
  auto words = mapped<std::string>(split(text, " \t\r\n"), std::identity());
  std::erase(words, "");
  return words;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string escape(const std::string& line) {
  return replace_all(replace_all(line, "\\", "\\\\"), "\"", "\\\"");
}

bool is_identifier(std::string_view name) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name.front())) != 0 && name.back() != '_' &&
         std::all_of(name.begin(), name.end(), is_part);
}

std::string snake_case(std::string_view name) {
  std::string text;
  unsigned char previous = '_';
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0 && (std::islower(previous) != 0 || std::isdigit(previous) != 0)) text += '_';
    text += static_cast<char>(std::tolower(c));
    previous = c;
  }
  return text;
}

std::string upper_case(std::string_view name) {
  std::string text;
  for (const unsigned char c : name) text += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  return text;
}

std::string avoid(std::string_view name, std::string_view keywords) {
  return fmt::format("{}{}", name, contains(split(keywords, " "), name) ? "_" : "");
}

std::string wrap(std::string_view text, std::string_view first, std::string_view next) {
  constexpr size_t kRoomToClose = 3;
  std::string done;
  std::string line(first);
  bool has_word = false;
  for (const std::string& word : split_words(text)) {
    if (has_word && line.size() + 1 + word.size() + kRoomToClose > kLineWidth) {
      done += line + "\n";
      line = next;
      has_word = false;
    }
    line += has_word ? " " + word : word;
    has_word = true;
  }
  return done + line + "\n";
}

std::string bracket(std::string_view open, const std::vector<std::string>& items, std::string_view close) {
  std::string line = fmt::format("{}{}{}", open, joined(items, ", "), close);
  if (line.size() <= kLineWidth) return line;
  const std::string next_line = "\n" + std::string(open.find_first_not_of(' ') + 4, ' ');
  return fmt::format("{}{}{}{}", open, next_line, joined(items, "," + next_line), close);
}

}  // namespace mlpk::schema
