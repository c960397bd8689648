// The tables that turn ids into text.
#pragma once

#include "formats/tensor/tensor.h"
#include "packager/tokenizer/vocabulary.h"

namespace mlpk::tokenizer {

struct Detokenizer {
  Tensor tables;
  int64_t bytes_for_an_id = 1;  // the most
};

// The bytes of a token at the start of a text, and anywhere else.
struct Spelling {
  std::string first;
  std::string later;
};

// By id. One that has none is skipped.
Detokenizer make_detokenizer(const std::vector<std::optional<Spelling>>& spellings);

// For a tokenizer.json's `decoder`. Special tokens have no text.
Detokenizer make_detokenizer(const Settings& decoder, const Vocabulary& vocabulary);

}  // namespace mlpk::tokenizer
