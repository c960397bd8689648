// Text as editors, spreadsheets and shells save it, and the words and numbers in it.
#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "formats/base/lists.h"

namespace mlpk {

// Told of each thing that was assumed or changed on the user's behalf. May be empty.
using Notes = std::function<void(const std::string& note)>;

// The bytes, which must be UTF-8, with "\n" line ends and no byte-order mark. Fails with `origin` and the
// line, counted from `first_line`, and shows none of the text, which may be a secret.
std::string decode_text(std::string_view bytes, std::string_view origin, int64_t first_line = 1);

// As UTF-8, up to the first bytes that are not of that encoding, whose name is one of iconv's.
struct Decoded {
  std::string text;
  bool is_whole = false;
};
Decoded from_encoding(std::string_view bytes, const char* encoding);
Decoded to_encoding(std::string_view text, const char* encoding);  // the other way

// "1 file", "3 files"
std::string counted(size_t count, std::string_view noun);

// The parts between any of the separators, with the empty ones: "a,,b" has three, and "" has one.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The number, if that is all of the text and the type holds it.
template <class T>
std::optional<T> parse_all(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// `what` names the flag or argument in the UsageError.
int64_t parse_integer(std::string_view text, std::string_view what, int64_t min, int64_t max);
void check_choice(const std::string& text, std::string_view what, const std::vector<std::string>& choices);

// Without the white space at either end, which includes no-break and zero-width spaces.
std::string_view trimmed(std::string_view text);

// Only ASCII letters are changed.
std::string lower_case(std::string_view text);

// In lower case and without spaces, underscores and dashes, so that "Sepal Length" is sepal_length.
std::string loose_name(std::string_view name);

}  // namespace mlpk
