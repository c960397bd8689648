// Inputs that hold several things: leading bytes that choose what is done, and texts with a byte between
// them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/base/file.h"

namespace mlpk::fuzz {

inline std::string_view text_of(const uint8_t* data, size_t size) { return Bytes::borrow(data, size).text(); }

// Removes the first byte, and makes one of `count` choices by it. The digit '0' gives the first.
inline size_t take_choice(std::string_view& input, size_t count) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input[0] - '0');
  input.remove_prefix(1);
  return byte % count;
}

// There is always at least one.
inline std::vector<std::string_view> split(std::string_view input, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = input.find(separator)) != std::string_view::npos; input.remove_prefix(end + 1))
    parts.push_back(input.substr(0, end));
  parts.push_back(input);
  return parts;
}

}  // namespace mlpk::fuzz
