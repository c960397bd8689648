// Regular expressions on strings. A loop steps all strings, or all places in them, through an automaton at
// once. A short pattern can make a large automaton, so each function pays for making them from `bytes`.
#pragma once

#include "formats/base/allowance.h"
#include "packager/ops/text.h"

namespace mlpk::ops {

ir::Value matches_whole(ir::Builder& b, const Text& text, std::string_view pattern, Allowance& bytes);

// Parts of each string, along a new last axis that is as long as any string's parts are many.
struct Pieces {
  Text text;         // with empty strings after each one's parts
  ir::Value counts;  // i64, of each one's parts
};

// From left to right, the longest matches that do not overlap, and that have at least `fewest_letters`. They
// lie between the matches of each of the `separators` in turn.
Pieces find_matches(ir::Builder& b, const Text& text, std::string_view pattern, int64_t fewest_letters,
                    const std::vector<std::string>& separators, Allowance& bytes);

// As Python's str.split, where an empty delimiter stands for runs of white space. A negative
// `most_splits` is no limit.
Pieces split_text(ir::Builder& b, const Text& text, const std::string& delimiter, int64_t most_splits,
                  Allowance& bytes);

}  // namespace mlpk::ops
