// The tables of prelude/mlpk_word_models.h.
#pragma once

#include <set>

#include "packager/tokenizer/tables.h"
#include "packager/tokenizer/vocabulary.h"

namespace mlpk::tokenizer {

// Gives a head that lacks the stages and the ids around a text. `on_bytes` is for a byte-level vocabulary.
mlpk_tokenizer add_word_model(const Settings& model, const Vocabulary& vocabulary,
                              const std::set<uint32_t>& guarded, bool on_bytes, Tables& tables);

}  // namespace mlpk::tokenizer
