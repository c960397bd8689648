#include "packager/tokenizer/tokenizer.h"

#include "formats/base/suggest.h"
#include "packager/prelude/mlpk_word_models.h"
#include "packager/tokenizer/word_model.h"

namespace mlpk::tokenizer {
namespace {

using Ids = std::vector<int64_t>;

constexpr size_t kMostSpecialIds = 1024;  // around a text

struct Frame {
  Ids before;
  Ids after;
};

void check_size(const Settings& place, size_t ids) {
  if (ids > kMostSpecialIds) place.fail("puts more than {} ids around a text", kMostSpecialIds);
}

Frame from_template(const Settings& processor, int64_t last_id) {
  Frame frame;
  int texts = 0;
  const std::vector<Settings> pieces = processor["single"].items();
  if (!pieces.empty()) check_size(processor, pieces.size() - 1);
  for (const Settings& piece : pieces) {
    piece["Sequence"].otherwise(piece["SpecialToken"])["type_id"].refuse_unless(0);
    if (piece["Sequence"]) {
      ++texts;
      continue;
    }
    const Settings ids = processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"];
    if (!ids) ids.refuse();
    std::ranges::copy(ids.integers(0, last_id), std::back_inserter(texts == 0 ? frame.before : frame.after));
    check_size(processor, frame.before.size() + frame.after.size());
  }
  if (texts != 1) processor["single"].refuse("it must have the text once");
  return frame;
}

void add_frame(const Settings& processor, int64_t last_id, Frame& frame) {
  const std::string type = processor["type"].text(processor ? "" : "ByteLevel");
  const auto id = [&](const char* key) {
    if (processor[key].items().size() != 2) processor[key].fail("must be a token and its id");
    return Ids{processor[key].items()[1].integer(0, last_id)};
  };
  Frame own;
  if (type == "Sequence") {
    for (const Settings& item : processor["processors"].items()) add_frame(item, last_id, frame);
  } else if (type == "TemplateProcessing") {
    own = from_template(processor, last_id);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    own = {id("cls"), id("sep")};
  } else if (type != "ByteLevel") {
    processor["type"].refuse();
  }
  frame.before.insert(frame.before.begin(), own.before.begin(), own.before.end());
  frame.after.insert(frame.after.end(), own.after.begin(), own.after.end());
  check_size(processor, frame.before.size() + frame.after.size());
}

// Some added tokens are looked for after the normaliser. In a chat the guarded ones come before it all the
// same, since only there is it known which text was typed.
Stages stages_of(const Settings& file, const Vocabulary& vocabulary, const std::set<uint32_t>& guarded,
                 std::string_view chat_text, Tables& tables) {
  Stages normalizer(tables);
  normalizer.add_normalizer(file["normalizer"]);
  std::map<std::string, uint32_t> early;
  std::map<std::string, uint32_t> late;
  for (const AddedToken& token : vocabulary.added) {
    const bool is_guarded = guarded.contains(token.id);
    const uint32_t value = token.id | token.flags | (is_guarded ? MLPK_GUARDED : 0);
    if (!token.is_normalized || is_guarded)
      early[token.text] = value | (token.is_normalized ? MLPK_ONLY_IN_CHAT : 0);
    if (!token.is_normalized) continue;
    const std::string text = normalizer.apply(token.text);
    if (text.size() > kLongestToken)
      file["normalizer"].fail("gives the token {} more than {} bytes", quote(token.text), kLongestToken);
    if (!text.empty()) late.emplace(text, value);
    if (text != token.text && is_guarded && chat_text.find(token.text) != std::string_view::npos)
      file["normalizer"].fail(
          "changes the token {}, which the chat template has\n  set its \"normalized\" to false",
          quote(token.text));
  }
  Stages stages(tables);
  stages.add_tokens(early);
  stages.add_all(normalizer);
  if (!late.empty()) stages.add_tokens(late);
  stages.add_pre_tokenizer(file["pre_tokenizer"]);
  return stages;
}

}  // namespace

Tokenizer make_tokenizer(const Settings& file, std::string_view chat_text) {
  try {
    Tokenizer result{read_vocabulary(file["model"]["vocab"], file["added_tokens"])};
    std::set<uint32_t> guarded;
    for (const AddedToken& token : result.vocabulary.added) {
      if (token.is_special ||
          (!trimmed(token.text).empty() && chat_text.find(token.text) != std::string_view::npos))
        guarded.insert(token.id);
    }
    Tables tables(sizeof(mlpk_tokenizer));
    Stages stages = stages_of(file, result.vocabulary, guarded, chat_text, tables);
    mlpk_tokenizer head =
        add_word_model(file["model"], result.vocabulary, guarded, stages.gives_bytes(), tables);
    Frame frame;
    add_frame(file["post_processor"], MLPK_ID_MASK, frame);
    head.stages = stages.write();
    head.before = tables.ids(frame.before);
    head.after = tables.ids(frame.after);
    result.tables = tables.finish(std::as_bytes(std::span(&head, 1)));
    result.growth = stages.growth();
    result.unit_bytes = head.model == MLPK_BPE       ? MLPK_BPE_UNIT
                        : head.model == MLPK_UNIGRAM ? sizeof(mlpk_path)
                                                     : 0;
    result.special_ids = std::ssize(frame.before) + std::ssize(frame.after);
    return result;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(file.place())) throw;
    fail("{}: {}", file.place(), error.what());
  }
}

}  // namespace mlpk::tokenizer
