#include "packager/tasks/text.h"

#include <cmath>
#include <set>

#include "formats/base/checked.h"
#include "formats/base/suggest.h"

namespace mlpk::tasks {
namespace {

constexpr int64_t kUsualText = 1 << 20;
constexpr int64_t kLongestText = 1 << 28;
constexpr int64_t kLongestTruncated = 1 << 30;
constexpr int64_t kUsualContext = 4096;
constexpr int64_t kLongestContext = 1 << 20;
constexpr int64_t kBytesForAToken = 64;

// A text near its bound fails if it grows by more than these factors. A short one has room for any growth.
constexpr int64_t kBufferGrowth = 4;
constexpr int64_t kWordGrowth = 2;
constexpr int64_t kSlack = 1 << 16;
constexpr double kMostIdsForAByte = 12;

int64_t grown(int64_t bytes, double worst, int64_t usual) {
  const double room =
      std::min(worst * static_cast<double>(bytes + 1), static_cast<double>(usual * bytes + kSlack));
  return static_cast<int64_t>(std::ceil(room)) + 64;
}

// `transformers` writes a huge number for "none".
std::optional<int64_t> stated_length(const Settings& length) {
  const bool is_stated = length && length.real() >= 1 && length.real() <= kLongestTruncated;
  return is_stated ? std::optional(static_cast<int64_t>(length.real())) : std::nullopt;
}

// A size that depends on the data, and is at most `room`.
Dim add_result_size(const std::string& name, const Dim& room, ir::Signature& signature) {
  signature.symbols.push_back({static_cast<int>(signature.symbols.size()), name, 0, room.upper()});
  return min(Dim(signature.symbols.back()), room);
}

}  // namespace

tokenizer::Tokenizer read_tokenizer(Folder& folder, std::string_view chat_text) {
  const Settings file = folder.settings("tokenizer.json", true);
  tokenizer::Tokenizer result = tokenizer::make_tokenizer(file, chat_text);
  const Settings config = folder.settings("tokenizer_config.json");
  constexpr std::string_view kWayOut =
      "tokenizer.json says otherwise; save both again with save_pretrained()";
  const Settings normalizer = file["normalizer"];
  for (const auto& [own, other] :
       {std::pair("do_lower_case", "lowercase"), {"tokenize_chinese_chars", "handle_chinese_chars"}}) {
    if (normalizer["type"].text("") == "BertNormalizer" && config[own] &&
        config[own].flag(true) != normalizer[other].flag(true))
      config[own].refuse(kWayOut);
  }
  std::set<std::string_view> added;
  for (const tokenizer::AddedToken& token : result.vocabulary.added) added.insert(token.text);
  for (const Settings& token : config["added_tokens_decoder"].items()) {
    const std::string& text = token["content"].text();
    if (!result.vocabulary.ids.contains(text) && !added.contains(text)) token["content"].refuse(kWayOut);
  }
  config["split_special_tokens"].refuse_unless(0);
  return result;
}

tokenizer::Detokenizer read_detokenizer(Folder& folder, const tokenizer::Tokenizer& tokenizer) {
  return make_detokenizer(folder.settings("tokenizer.json")["decoder"], tokenizer.vocabulary);
}

int64_t context_tokens(Folder& folder, std::optional<int64_t> stated) {
  const Settings config = folder.settings("config.json");
  const std::optional<int64_t> positions =
      stated_length(config["max_position_embeddings"]
                        .otherwise(config["n_positions"])
                        .otherwise(folder.settings("genai_config.json")["model"]["context_length"]));
  if (const std::optional<int64_t> given = folder.spec().context) {
    if (*given < 2 || *given > positions.value_or(kLongestContext) || *given > kLongestContext)
      fail("--context is {}, but must be from 2 to {}{}", *given,
           std::min(positions.value_or(kLongestContext), kLongestContext),
           positions ? ", for which the model has positions" : "");
    return *given;
  }
  if (!stated) stated = stated_length(folder.settings("tokenizer_config.json")["model_max_length"]);
  if (!stated && !positions)
    fail("the folder does not say how many tokens the model takes\n  give that with --context N");
  const int64_t own =
      std::max<int64_t>(std::min(stated.value_or(INT64_MAX), positions.value_or(INT64_MAX)), 2);
  if (own > kUsualContext)
    folder.note(fmt::format("the context is {} of the model's {} tokens; set it with --context N",
                            kUsualContext, own));
  return std::min(own, kUsualContext);
}

Context encoder_context(Folder& folder) {
  const Settings truncation = folder.settings("tokenizer.json", true)["truncation"];
  const Settings length =
      folder.settings("sentence_bert_config.json")["max_seq_length"].otherwise(truncation["max_length"]);
  const Context context = {context_tokens(folder, stated_length(length)),
                           folder.spec().truncate.value_or(static_cast<bool>(length))};
  if (!context.truncates) return context;
  for (const Settings& side :
       {truncation["direction"], folder.settings("tokenizer_config.json")["truncation_side"]}) {
    if (lower_case(side.text("right")) != "right") side.refuse();
  }
  if (!folder.spec().truncate)
    folder.note(fmt::format("a text is truncated to {} tokens, as {} says", context.tokens, length.place()));
  return context;
}

mlpk_tokenizing tokenizing(Folder& folder, const tokenizer::Tokenizer& tokenizer, Context context,
                           int64_t fixed_bytes, Arena& arena) {
  const auto& bounds = folder.request().options.bounds;
  const int64_t usual = context.tokens == 0 || context.truncates
                            ? kUsualText
                            : std::max(kSlack, kBytesForAToken * context.tokens);
  const int64_t longest = bounds.contains(kTextBound) ? bounds.at(kTextBound) : usual;
  if (longest > kLongestText)
    fail("--bound for {} is {}, but may be at most {}", quote(kTextBound), longest, kLongestText);
  if (context.tokens > 0 && context.tokens <= tokenizer.special_ids)
    fail("--context is {}, which the special tokens around a text fill", context.tokens);

  mlpk_tokenizing settings = {.longest_text = longest, .truncates = context.truncates ? 1 : 0};
  settings.buffer_bytes = round_up(grown(longest + fixed_bytes, tokenizer.growth.buffer, kBufferGrowth), 8);
  settings.word_units = grown(longest + fixed_bytes, tokenizer.growth.text, kWordGrowth);
  settings.ids_for_a_byte =
      static_cast<int64_t>(std::ceil(std::min(tokenizer.growth.text, kMostIdsForAByte)));
  settings.further_ids = tokenizer.special_ids;
  settings.context = context.tokens > 0 ? context.tokens : settings.word_units + tokenizer.special_ids;
  const int64_t start = arena.take(2 * settings.buffer_bytes + settings.word_units * tokenizer.unit_bytes);
  MLPK_ASSERT(start == 0);
  return settings;
}

void add_text_input(const mlpk_tokenizing& settings, ir::Signature& signature) {
  signature.symbols = {
      {0, "text_size", 0, settings.truncates != 0 ? kLongestTruncated : settings.longest_text}};
  signature.free_symbols = 1;
  signature.inputs.push_back(
      {.name = "text", .type = {DType::U8, {Dim(signature.symbols[0])}}, .role = ir::Role::Utf8});
}

void set_text_output(const std::string& name, const Dim& room, ir::Signature& signature) {
  const Dim size = add_result_size(name + "_size", room, signature);
  signature.outputs = {{.name = name, .type = {DType::U8, {size}}, .role = ir::Role::Utf8}};
}

ir::FunctionPtr tokenize_stage(Folder& folder, const tokenizer::Tokenizer& tokenizer, Context context,
                               bool batch) {
  Arena arena;
  const mlpk_tokenizing settings = tokenizing(folder, tokenizer, context, 0, arena);
  Builtin builtin = {"mlpk_tokenize", {settings_tensor(settings), tokenizer.tables}, {}, arena.size()};
  ir::Signature& signature = builtin.signature;
  add_text_input(settings, signature);
  // A caller's room for the ids grows with the text, and not with its bound.
  const Dim most = Dim(signature.symbols[0]) * settings.ids_for_a_byte + settings.further_ids;
  Dim count = add_result_size("count", settings.context, signature);
  if (context.tokens == 0) count = min(count, most);
  signature.outputs = {
      {batch ? "input_ids" : "ids", {DType::I64, batch ? ir::Shape{1, count} : ir::Shape{count}}}};
  return define("tokenize", builtin);
}

ir::FunctionPtr detokenize_stage(const tokenizer::Detokenizer& detokenizer, int64_t most_ids, bool trims) {
  const mlpk_detokenizing settings = {detokenizer.bytes_for_an_id, trims ? 1 : 0};
  const ir::Symbol count = {
      0, "count", 0, std::clamp<int64_t>(most_ids, 1, kLongestTruncated / detokenizer.bytes_for_an_id)};
  Builtin builtin = {"mlpk_detokenize",
                     {settings_tensor(settings), detokenizer.tables},
                     {{count}, 1, {{"ids", {DType::I64, {Dim(count)}}}}}};
  set_text_output("text", Dim(count) * detokenizer.bytes_for_an_id, builtin.signature);
  return define("detokenize", builtin);
}

std::vector<ir::FunctionPtr> text_stages(Folder& folder, const tokenizer::Tokenizer& tokenizer) {
  const ir::FunctionPtr tokenize = tokenize_stage(folder, tokenizer, {}, false);
  return {tokenize, detokenize_stage(read_detokenizer(folder, tokenizer),
                                     tokenize->signature().outputs[0].type.size().upper())};
}

}  // namespace mlpk::tasks
