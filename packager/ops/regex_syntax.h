// The tree of a regular expression.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace mlpk::ops {

inline constexpr int32_t kLastCodePoint = 0x10ffff;

using CodePoints = std::vector<std::pair<int32_t, int32_t>>;  // ranges with both ends, ascending and apart

struct Regex {
  enum class Kind : uint8_t {
    Set,
    Sequence,
    Choice,
    Repeat,
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    Boundary,
    NoBoundary
  };
  static constexpr int kAnyNumber = -1;

  Kind kind = Kind::Sequence;
  CodePoints set;
  std::vector<Regex> parts;
  int least = 0;  // of a Repeat
  int most = 0;
};

Regex parse_regex(std::string_view pattern);

}  // namespace mlpk::ops
