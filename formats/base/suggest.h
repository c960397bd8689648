// Messages about a wrong name, over the same ranking that firmware has (mlpk/suggest.h).
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "formats/base/text.h"

namespace mlpk {

// A name as messages show it: in double quotes, with quotes, backslashes, control characters and bytes that
// are not UTF-8 escaped, so that a model's text cannot drive a terminal.
std::string quote(std::string_view name);

// The same without the quotes, leaving quotes and backslashes alone.
std::string printable(std::string_view text);

// Up to three of `names` that are close to `wanted`, nearest first.
std::vector<std::string> suggestions(std::string_view wanted, std::span<const std::string> names);

// A line to append to a message: `\n  did you mean "predict"?`, or nothing where no name is close.
std::string did_you_mean(std::string_view wanted, std::span<const std::string> names);

// A line to append to a message: `\n  PLURAL: a, b, c`, wrapped if it is long.
std::string list_line(std::string_view plural, std::span<const std::string> entries);

// Two lines to append to a message: did_you_mean() or `\n  no name is close to it`, and then
// list_line(). The list shows `shown` in place of the names where that is given.
std::string suggest_and_list(std::string_view wanted, std::span<const std::string> names,
                             std::string_view plural, std::span<const std::string> shown = {});

}  // namespace mlpk
