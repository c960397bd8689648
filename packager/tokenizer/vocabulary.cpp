#include "packager/tokenizer/vocabulary.h"

#include <charconv>

#include "packager/prelude/mlpk_text_tables.h"

namespace mlpk::tokenizer {
namespace {

void record(const Settings& place, const std::string& text, size_t id, Vocabulary& vocabulary) {
  if (text.size() > kLongestToken) place.fail("has more than {} bytes", kLongestToken);
  if (id >= MLPK_ID_MASK) place.fail("is beyond the {} tokens that there may be", MLPK_ID_MASK);
  vocabulary.texts.resize(std::max(vocabulary.texts.size(), id + 1));
  vocabulary.texts[id] = text;
}

}  // namespace

// An added token has the id that the model has for its text, or else the next that is free, whatever the file
// says.
Vocabulary read_vocabulary(const Settings& vocab, const Settings& added_tokens) {
  Vocabulary vocabulary;
  const std::vector<Settings> entries = vocab.items();
  if (entries.empty()) vocab.fail("has no tokens");
  const bool is_map = vocab.is(value::Node::Kind::Object);
  for (size_t position = 0; position < entries.size(); ++position) {
    const Settings& entry = entries[position];
    if (!is_map && entry.node().items.size() != 2) entry.fail("must be a token and its score");
    const std::string text = is_map ? entry.key() : entry.items()[0].text();
    const size_t id = is_map ? entry.integer(0, MLPK_ID_MASK) : position;
    record(entry, text, id, vocabulary);
    vocabulary.ids[text] = static_cast<uint32_t>(id);
  }
  std::map<std::string, uint32_t> known;
  auto next = static_cast<uint32_t>(entries.size());
  for (const Settings& entry : added_tokens.items()) {
    const std::string& text = entry["content"].text();
    if (text.empty()) continue;
    const auto own = vocabulary.ids.find(text);
    const uint32_t id =
        known.try_emplace(text, own != vocabulary.ids.end() ? own->second : next).first->second;
    next = std::max(next, id + 1);
    record(entry, text, id, vocabulary);
    const auto bit = [&](const char* key, uint32_t value) { return entry[key].flag(false) ? value : 0; };
    vocabulary.added.push_back({text, id,
                                bit("single_word", MLPK_WHOLE_WORD) | bit("lstrip", MLPK_STRIPS_LEFT) |
                                    bit("rstrip", MLPK_STRIPS_RIGHT),
                                entry["special"].flag(false), entry["normalized"].flag(false)});
  }
  return vocabulary;
}

std::optional<uint8_t> byte_of_token(std::string_view token) {
  uint8_t byte = 0;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_byte ? std::optional(byte) : std::nullopt;
}

}  // namespace mlpk::tokenizer
