// Regular expressions in RE2's syntax, as automata over bytes. No library hands out its automaton, and a
// package needs one as a table.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace mlpk::ops {

// Whether a match ends at a place may depend on the byte after it, as for \b. So that is known with the step
// over that byte, or over the end of the text.
struct Automaton {
  static constexpr int kEndOfText = 256;
  static constexpr int32_t kDead = 0;  // the state from which nothing matches

  std::array<int32_t, kEndOfText + 1> classes{};  // by byte: bytes of one class take the same steps
  int32_t class_count = 0;
  std::vector<int32_t> starts;  // by the class of the byte before the match, or that of kEndOfText for none
  std::vector<int32_t>
      steps;           // by state and class: twice the next state, plus 1 if a match ends before the byte
  int64_t effort = 0;  // of making it, in visits of a place in the pattern
};

// It matches from one place on. Fails for what it does not know, and for an automaton that is too large.
Automaton compile_regex(std::string_view pattern);

}  // namespace mlpk::ops
