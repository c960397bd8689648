// Regular expressions on strings. A loop steps all strings, or all places in them, through an automaton at
// once.
#pragma once

#include <optional>

#include "packager/ops/text.h"

namespace mlpk::ops {

ir::Value matches_whole(ir::Builder& b, const Text& text, std::string_view pattern);

// Parts of each string, along a new last axis that is as long as any string's parts are many.
struct Pieces {
  Text text;         // with empty strings after each one's parts
  ir::Value counts;  // i64, of each one's parts
};

// From left to right, the longest matches that do not overlap, and that have at least `fewest_letters`. They
// lie between the matches of each of the `separators` in turn.
Pieces find_matches(ir::Builder& b, const Text& text, std::string_view pattern, int64_t fewest_letters = 1,
                    const std::vector<std::string>& separators = {});

// As Python's str.split, where an empty delimiter stands for runs of white space.
Pieces split_text(ir::Builder& b, const Text& text, const std::string& delimiter,
                  std::optional<int64_t> most_splits);

}  // namespace mlpk::ops
