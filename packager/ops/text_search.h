// Regular expressions on strings. A loop steps all strings, or all places in them, through an automaton at
// once.
#pragma once

#include <functional>
#include <optional>

#include "packager/ops/text.h"

namespace mlpk::ops {

// Is told the bytes that it has taken to make each automaton, which a short pattern can make many.
using Spend = std::function<void(size_t bytes)>;

ir::Value matches_whole(ir::Builder& b, const Text& text, std::string_view pattern, const Spend& spend);

// Parts of each string, along a new last axis that is as long as any string's parts are many.
struct Pieces {
  Text text;         // with empty strings after each one's parts
  ir::Value counts;  // i64, of each one's parts
};

// From left to right, the longest matches that do not overlap, and that have at least `fewest_letters`. They
// lie between the matches of each of the `separators` in turn.
Pieces find_matches(ir::Builder& b, const Text& text, std::string_view pattern, int64_t fewest_letters,
                    const std::vector<std::string>& separators, const Spend& spend);

// As Python's str.split, where an empty delimiter stands for runs of white space.
Pieces split_text(ir::Builder& b, const Text& text, const std::string& delimiter,
                  std::optional<int64_t> most_splits, const Spend& spend);

}  // namespace mlpk::ops
