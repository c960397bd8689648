#include "packager/tokenizer/word_model.h"

#include <fmt/format.h>

#include <bit>

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "packager/tokenizer/unicode.h"

namespace mlpk::tokenizer {
namespace {

constexpr double kUnknownPenalty = 10;

class ModelWriter {
 public:
  ModelWriter(const Settings& model, const Vocabulary& vocabulary, const std::set<uint32_t>& guarded,
              Tables& tables)
      : model_(model), ids_(vocabulary.ids), guarded_(guarded), tables_(tables) {}

  mlpk_tokenizer word_piece() {
    mlpk_tokenizer head = {
        .model = MLPK_WORD_PIECE, .vocabulary = trie(), .unknown = id_of(model_["unk_token"])};
    const std::string prefix = model_["continuing_subword_prefix"].text("##");
    const auto* start = reinterpret_cast<const uint8_t*>(prefix.data());
    head.continuation = mlpk_trie_find(tables_.data() + head.vocabulary, start, start + prefix.size());
    const Settings longest = model_["max_input_chars_per_word"];
    head.longest_word = longest ? static_cast<uint32_t>(longest.integer(0, INT32_MAX)) : 100;
    return head;
  }

  mlpk_tokenizer byte_pairs(bool on_bytes) {
    for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"})
      model_[key].refuse_unless(0);
    if (on_bytes) model_["byte_fallback"].refuse_unless(0, "a byte-level model has no use for it");
    mlpk_tokenizer head = {.model = MLPK_BPE,
                           .unknown = model_["unk_token"] && ids_.contains(model_["unk_token"].text())
                                          ? id_of(model_["unk_token"])
                                          : MLPK_NONE,
                           .joins_unknowns = model_["fuse_unk"].flag(false),
                           .starts_as_bytes = on_bytes,
                           .takes_whole_words = model_["ignore_merges"].flag(false)};
    std::map<std::string, uint32_t> words;
    Words bytes(UINT8_MAX + 1, MLPK_NONE);
    for (const auto& [token, id] : ids_) {
      const std::string text = on_bytes ? bytes_of_token(token) : token;
      if (text.empty()) continue;
      if (on_bytes && text.size() == 1) bytes[static_cast<uint8_t>(text[0])] = id;
      if (head.takes_whole_words != 0 || (!on_bytes && first_character(text).length == text.size()))
        words[text] = marked(id);
    }
    if (head.unknown == MLPK_NONE && !model_["unk_token"].text("").empty() &&
        (!on_bytes || contains(bytes, MLPK_NONE)))
      id_of(model_["unk_token"]);
    head.vocabulary = tables_.trie(words);
    head.byte_ids = on_bytes ? tables_.list(bytes) : fallback();
    add_merges(head);
    return head;
  }

  mlpk_tokenizer unigram() {
    const std::vector<Settings> entries = model_["vocab"].items();
    std::vector<double> scores = mapped<double>(entries, [](const Settings& entry) {
      if (entry.items().size() != 2) entry.fail("must be a token and its score");
      return entry.items()[1].real();
    });
    scores.push_back(std::ranges::min(scores) - kUnknownPenalty);
    Words words;
    for (const double score : scores)
      std::ranges::copy(std::bit_cast<std::array<uint32_t, 2>>(score), std::back_inserter(words));
    return {.model = MLPK_UNIGRAM,
            .vocabulary = trie(),
            .unknown = static_cast<uint32_t>(model_["unk_id"].integer(0, std::ssize(entries) - 1)),
            .byte_ids = fallback(),
            .scores = tables_.list(words)};
  }

 private:
  uint32_t marked(uint32_t id) const { return id | (guarded_.contains(id) ? MLPK_GUARDED : 0); }

  uint32_t id_of(const Settings& place) const { return id_of(place, place.text()); }
  uint32_t id_of(const Settings& place, const std::string& token) const {
    const auto found = ids_.find(token);
    if (found == ids_.end()) place.fail("needs the token {}, which the vocabulary lacks", quote(token));
    return found->second;
  }

  uint32_t trie() {
    std::map<std::string, uint32_t> words = ids_;
    words.erase("");
    for (auto& [token, id] : words) id = marked(id);
    return tables_.trie(words);
  }

  uint32_t fallback() {
    if (!model_["byte_fallback"].flag(false)) return 0;
    Words bytes;
    while (bytes.size() <= UINT8_MAX) {
      const auto found = ids_.find(fmt::format("<0x{:02X}>", bytes.size()));
      bytes.push_back(found != ids_.end() ? found->second : MLPK_NONE);
    }
    return tables_.list(bytes);
  }

  void add_merges(mlpk_tokenizer& head) {
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> ranks;
    Words merged;
    for (const Settings& merge : model_["merges"].items()) {
      if (merge.is(value::Node::Kind::String) && merge.text().starts_with("#version")) continue;
      const std::vector<std::string> pair =
          merge.is(value::Node::Kind::String)
              ? mapped<std::string>(split(merge.text(), " "), std::identity())
              : mapped<std::string>(merge.items(), [](const Settings& part) { return part.text(); });
      if (pair.size() != 2) merge.fail("must be two tokens");
      ranks[{id_of(merge, pair[0]), id_of(merge, pair[1])}] = static_cast<uint32_t>(merged.size());
      merged.push_back(marked(id_of(merge, pair[0] + pair[1])));
    }
    head.merges = tables_.pairs(ranks);
    head.merged = tables_.list(merged);
  }

  const Settings& model_;
  const std::map<std::string, uint32_t>& ids_;
  const std::set<uint32_t>& guarded_;
  Tables& tables_;
};

}  // namespace

mlpk_tokenizer add_word_model(const Settings& model, const Vocabulary& vocabulary,
                              const std::set<uint32_t>& guarded, bool on_bytes, Tables& tables) {
  // Older files do not say.
  const std::string type = model["type"].text(model["merges"]                               ? "BPE"
                                              : model["vocab"].is(value::Node::Kind::Array) ? "Unigram"
                                                                                            : "WordPiece");
  ModelWriter writer(model, vocabulary, guarded, tables);
  if (type == "BPE") return writer.byte_pairs(on_bytes);
  if (type != "WordPiece" && type != "Unigram")
    model["type"].refuse("the models are WordPiece, BPE and Unigram");
  if (on_bytes) model.fail("is {}, but only BPE is supported after a ByteLevel", type);
  return type == "Unigram" ? writer.unigram() : writer.word_piece();
}

}  // namespace mlpk::tokenizer
