// The tokens of a tokenizer.json.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/data/settings.h"

namespace mlpk::tokenizer {

// It bounds the bytes that a search reads at each place of a text.
inline constexpr size_t kLongestToken = 1024;

struct AddedToken {
  std::string text;
  uint32_t id = 0;
  uint32_t flags = 0;  // as beside its id in the tables
  bool is_special = false;
  bool is_normalized = false;
};

struct Vocabulary {
  std::map<std::string, uint32_t> ids;  // of the model's own tokens, as the file spells them
  std::vector<AddedToken> added;
  std::vector<std::optional<std::string>> texts;  // by id, of both
};

// A map from tokens to ids, or a list of tokens with their scores.
Vocabulary read_vocabulary(const Settings& vocab, const Settings& added_tokens);

// The byte of a token such as <0x0A>.
std::optional<uint8_t> byte_of_token(std::string_view token);

}  // namespace mlpk::tokenizer
