// The tree of a regular expression.
#pragma once

#include <cstdint>
#include <functional>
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
    NoBoundary,
    Before,  // a character of the set, which it does not take
    NotBefore
  };
  static constexpr int kAnyNumber = -1;

  Kind kind = Kind::Sequence;
  CodePoints set;
  std::vector<Regex> parts;
  int least = 0;  // of a Repeat
  int most = 0;
  bool is_lazy = false;
};

CodePoints merged(CodePoints ranges);  // from any order
CodePoints all_but(const CodePoints& ranges);

// The points of a class by its name: "d", "s", "w", or a general category. Empty for an unknown one.
using Classes = std::function<CodePoints(std::string_view name)>;

// In RE2's syntax. With classes it is in Oniguruma's, in which a pattern may also look one character ahead.
Regex parse_regex(std::string_view pattern, const Classes& classes = {});

}  // namespace mlpk::ops
