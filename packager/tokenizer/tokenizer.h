// From a tokenizer.json to constant tables, which give the ids that the `tokenizers` package does.
#pragma once

#include "packager/tokenizer/detokenizer.h"
#include "packager/tokenizer/stages.h"

namespace mlpk::tokenizer {

struct Tokenizer {
  Vocabulary vocabulary;
  Tensor tables;
  Growth growth;
  int64_t unit_bytes = 0;   // of scratch, for each byte of a word
  int64_t special_ids = 0;  // around a text
};

// `chat_text` is the fixed text of a chat template. The added tokens in it are guarded, as special ones are.
Tokenizer make_tokenizer(const Settings& file, std::string_view chat_text = {});

}  // namespace mlpk::tokenizer
