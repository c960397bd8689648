// SentencePiece's compiled normalisation rules, as a tokenizer.json holds them.
#pragma once

#include <map>
#include <string>

#include "formats/data/settings.h"

namespace mlpk::tokenizer {

// The replacement for each key of up to five bytes. The `tokenizers` package never looks for a longer one.
std::map<std::string, std::string> read_charsmap(const Settings& base64);

}  // namespace mlpk::tokenizer
