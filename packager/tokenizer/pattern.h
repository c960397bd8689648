// A pattern as the automaton of prelude/mlpk_text_tables.h, which finds the match that backtracking would.
#pragma once

#include "packager/tokenizer/tables.h"

namespace mlpk::tokenizer {

// Fails for one that matches the empty text, looks behind, or needs too large a table.
uint32_t add_pattern(const ops::Regex& pattern, Tables& tables);

}  // namespace mlpk::tokenizer
