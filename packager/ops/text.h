// Strings, as spans into a vector of bytes (formats/tensor/text.h). What reads their letters works on a
// matrix with a string in each row, as wide as the call's longest.
#pragma once

#include <string>
#include <vector>

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

struct Text {
  ir::Value spans;
  ir::Value bytes;
  int64_t longest = 0;  // a call with a longer string fails
  std::string name;     // for --bound
};

// The strings at these positions of a table.
Text constant_text(ir::Builder& b, const std::vector<std::string>& table, ir::Value positions);

// The same strings, all in one vector of bytes.
std::vector<Text> in_one_vector(ir::Builder& b, std::vector<Text> texts);

// Each string's position among the keys, or else their count. Of equal keys the last counts.
ir::Value find_string(ir::Builder& b, const Text& text, const std::vector<std::string>& keys);

// These broadcast.
ir::Value are_equal(ir::Builder& b, const Text& x, const Text& y);
Text concatenated(ir::Builder& b, const Text& x, const Text& y);

// Letter for letter, by Unicode's simple mappings. Bytes that are no UTF-8 stay.
Text in_case(ir::Builder& b, const Text& text, bool upper);
std::string in_lower_case(std::string_view text);

// ---- For text_search.h

constexpr int kPastTheEnd = 256;

ir::Value lengths_of(ir::Builder& b, ir::Value spans);
ir::Value offsets_of(ir::Builder& b, ir::Value spans);
ir::Value make_spans(ir::Builder& b, ir::Value offsets, ir::Value lengths);

// i32 [strings, width + 1]: their bytes, and kPastTheEnd after each.
ir::Value letters_of(ir::Builder& b, const Text& text);

}  // namespace mlpk::ops
