// Text that is a list of parts.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace mlpk {

// The parts between any of the separators, with the empty ones: "a,,b" has three, and "" has one.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

}  // namespace mlpk
