// Writes the array of words that prelude/mlpk_text_tables.h reads. Each function gives its table's position.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor/tensor.h"
#include "packager/ops/regex_syntax.h"
#include "packager/prelude/mlpk_text_tables.h"

namespace mlpk::tokenizer {

using ops::CodePoints;
using Words = std::vector<uint32_t>;

// A value for each code point.
struct PointValues {
  Words values = Words(ops::kLastCodePoint + 1);

  PointValues& set(const CodePoints& points, uint32_t value);
};

class Tables {
 public:
  // Leaves room at the start for the struct that says where the tables are.
  explicit Tables(size_t head_bytes = 2 * sizeof(uint32_t)) : words_(head_bytes / sizeof(uint32_t)) {}

  uint32_t words(std::span<const uint32_t> words);
  uint32_t list(std::span<const uint32_t> words);
  uint32_t ids(std::span<const int64_t> ids);
  uint32_t string(std::string_view text);
  uint32_t points(const PointValues& points);
  uint32_t trie(const std::map<std::string, uint32_t>& values);
  uint32_t pairs(const std::map<std::pair<uint32_t, uint32_t>, uint32_t>& values);

  const uint32_t* data() const { return words_.data(); }

  // As i32, with the struct at its start.
  Tensor finish(std::span<const std::byte> head = {});

 private:
  Words words_;
  std::map<std::string, uint32_t, std::less<>> strings_;
  std::map<Words, uint32_t> blocks_;
};

}  // namespace mlpk::tokenizer
