// A number of things, for messages.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace mlpk {

// "1 file", "3 files"
inline std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace mlpk
