// Text files as editors, spreadsheets and shells save them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mlpk {

// Told of each thing that was assumed or changed on the user's behalf. May be empty.
using Notes = std::function<void(const std::string& note)>;

// UTF-8 with "\n" line ends and no byte-order mark, from UTF-8, UTF-16 with or without a mark, UTF-32 with
// one, or Windows-1252. That last one is a guess, so it comes with a note. Lines keep their numbers. Fails,
// naming `origin`, for what is not text and for a mixture of encodings.
std::string decode_text(std::string_view bytes, std::string_view origin, const Notes& note = {});

// Without the white space at either end, which includes no-break and zero-width spaces.
std::string_view trimmed(std::string_view text);

// Only ASCII letters are changed.
std::string lower_case(std::string_view text);

// In lower case and without spaces, underscores and dashes, so that "Sepal Length" is sepal_length.
std::string loose_name(std::string_view name);

}  // namespace mlpk
