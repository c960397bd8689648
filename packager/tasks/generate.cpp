#include "packager/tasks/generate.h"

#include "packager/chat/fragments.h"
#include "packager/tasks/encoder.h"
#include "packager/tasks/generation.h"
#include "packager/tasks/text.h"

namespace mlpk::tasks {
namespace {

using Kind = value::Node::Kind;

// Without a template, a model may never stop.
constexpr int64_t kUsualReply = 256;
constexpr int64_t kReplacementBytes = 3;

std::optional<chat::Fragments> read_chat(Folder& folder) {
  if (!folder.spec().chat) return std::nullopt;
  const Settings config = folder.settings("tokenizer_config.json");
  Settings listed = folder.settings("chat_template.json")["chat_template"].otherwise(config["chat_template"]);
  for (const Settings& one : listed.is(Kind::Array) ? listed.items() : std::vector<Settings>()) {
    if (one["name"].text() == "default") listed = one["template"];
  }
  const std::optional<std::string> file = folder.text("chat_template.jinja");
  if (!file && !listed) return std::nullopt;
  std::map<std::string, std::string> tokens;
  for (const Settings& source : {folder.settings("special_tokens_map.json"), config}) {
    for (const Settings& token : source.items()) {
      if (!token.key().ends_with("_token") || (!token.is(Kind::String) && !token.is(Kind::Object))) continue;
      tokens[token.key()] = token.is(Kind::String) ? token.text() : token["content"].text();
    }
  }
  const std::string text = file ? *file : listed.text();
  try {
    return chat::find_fragments(text, tokens);
  } catch (const Error& error) {
    fail(
        "the chat template in {} cannot become fixed text: {}\n  in an mlpack.yaml, give the task another "
        "`chat_template`, or `chat: false`",
        file ? "chat_template.jinja" : listed.place(), error.what());
  }
}

// The special token with which the template ends a reply stops one, even if the settings do not list it.
std::vector<int64_t> end_of_turn(const chat::Fragments& chat, const tokenizer::Vocabulary& vocabulary) {
  for (const tokenizer::AddedToken& token : vocabulary.added) {
    if (token.is_special && chat.texts[MLPK_REPLY_TO_USER].starts_with(token.text)) return {token.id};
  }
  return {};
}

void add_choices(const Generation& generation, const mlpk_generating& settings, Folder& folder,
                 ir::Signature& signature) {
  const Settings most = generation["max_new_tokens"];
  const int64_t usual =
      settings.is_chat != 0 || settings.has_encoder != 0 ? settings.decoding.context : kUsualReply;
  const double top_p = generation["top_p"].real(1);
  if (!(top_p > 0 && top_p <= 1)) generation["top_p"].refuse();
  if (generation["do_sample"].flag(false))
    folder.note(fmt::format("generate is greedy unless it is given a temperature; the folder suggests {}",
                            generation["temperature"].real(1)));
  signature.inputs.insert(signature.inputs.end(),
                          {optional_input("max_tokens", DType::I64,
                                          static_cast<double>(most ? most.integer(0, INT32_MAX) : usual)),
                           optional_input("temperature", DType::F32, 0),
                           optional_input("top_p", DType::F32, top_p), optional_input("seed", DType::I64, -1),
                           optional_input("role", DType::I64, 0, {"user", "system", "assistant", "raw"})});
}

// `all` takes the mode first.
ir::FunctionPtr in_mode(std::string name, const ir::FunctionPtr& all, mlpk_generate_mode mode,
                        int64_t piece_bytes) {
  ir::Signature signature = all->signature();
  signature.inputs.erase(signature.inputs.begin());
  return define(std::move(name), [&](Builder& b) {
    const auto unused = [&](const ir::Port& port) {
      return b.full(port.type.dtype, ir::Shape(port.type.rank(), 0), 0);
    };
    Values arguments =
        mode == MLPK_GENERATE_NEXT ? mapped<Value>(signature.inputs, unused) : inputs_like(b, signature);
    arguments.insert(arguments.begin(), b.size(static_cast<int64_t>(mode)));
    const Value reply = b.call(all, arguments)[0];
    if (mode == MLPK_GENERATE_WHOLE) add_output(b, reply, signature.outputs[0]);
    if (mode == MLPK_GENERATE_NEXT)
      add_output(b, b.slice(reply, 0, 0, b.bind(b.size(reply.dim(0)), "piece_size", 0, piece_bytes)),
                 {.name = "piece", .role = ir::Role::Utf8});
  });
}

}  // namespace

void add_generate(Folder& folder, Task& task) {
  const bool has_encoder = !folder.models().encoder.empty();
  const Generation generation(folder);
  generation["forced_decoder_ids"].refuse_unless(0);
  const std::optional<chat::Fragments> chat = has_encoder ? std::nullopt : read_chat(folder);
  const std::string chat_text = chat ? joined(chat->texts, "") : "";
  const tokenizer::Tokenizer tokenizer = read_tokenizer(folder, chat_text);
  const tokenizer::Detokenizer detokenizer = read_detokenizer(folder, tokenizer);
  const Context context = has_encoder ? encoder_context(folder) : Context{context_tokens(folder)};
  if (!has_encoder && folder.spec().truncate.value_or(false))
    fail("`truncate` is for an encoder, and a prompt is never cut");
  const Decoder decoder =
      has_encoder ? read_decoder(folder, context.tokens,
                                 import_on_ids(folder, folder.models().encoder, "source", context.tokens))
                  : read_decoder(folder, context.tokens);
  const int64_t vocabulary = decoder.settings.vocabulary;

  Arena arena;
  tokenizer::Tables lists;
  mlpk_generating settings = {
      .decoding = decoder.settings,
      .tokenizing = tokenizing(folder, tokenizer, context, std::ssize(chat_text), arena),
      .has_encoder = has_encoder ? 1 : 0,
      .top_k = generation["top_k"] ? generation["top_k"].integer(0, INT32_MAX) : 0,
      .repetition_penalty = generation["repetition_penalty"].real(1)};
  if (!(settings.repetition_penalty > 0)) generation["repetition_penalty"].refuse();
  generation.complete(settings.decoding, has_encoder,
                      chat ? end_of_turn(*chat, tokenizer.vocabulary) : std::vector<int64_t>(), lists, arena);
  if (chat) {
    settings.is_chat = 1;
    settings.has_system = chat->has_system ? 1 : 0;
    settings.trimmed_roles = chat->trimmed_roles;
    // Python also trims the four separators of ASCII.
    if (chat->trimmed_roles != 0)
      settings.letters = lists.points(tokenizer::letter_kinds().set({{0x1c, 0x1f}}, MLPK_SPACE_LETTER));
    for (size_t i = 0; i < chat->texts.size(); ++i) settings.fragments[i] = lists.string(chat->texts[i]);
  }
  settings.message_at = arena.take(chat ? settings.tokenizing.longest_text + std::ssize(chat_text) : 0);
  settings.ids_at = arena.take(8 * context.tokens);
  settings.sampling_at = arena.take(8 * std::max(vocabulary, context.tokens));
  settings.reply_bytes = context.tokens * detokenizer.bytes_for_an_id + kReplacementBytes;

  Builtin builtin = {"mlpk_generate",
                     {settings_tensor(settings), lists.finish(), tokenizer.tables, detokenizer.tables},
                     {.inputs = {{"mode", {DType::I64}}}},
                     arena.size(),
                     decoder.parts,
                     MLPK_KEPT_HEAD_BYTES + 8 * (context.tokens + 1)};
  add_text_input(settings.tokenizing, builtin.signature);
  add_choices(generation, settings, folder, builtin.signature);
  set_text_output("reply", settings.reply_bytes, builtin.signature);

  const ir::FunctionPtr all = define("converse", builtin);
  const int64_t piece_bytes = detokenizer.bytes_for_an_id + 2 * kReplacementBytes;
  task.main = in_mode("generate", all, MLPK_GENERATE_WHOLE, piece_bytes);
  task.pieces = {in_mode("generate_start", all, MLPK_GENERATE_START, piece_bytes),
                 in_mode("generate_next", all, MLPK_GENERATE_NEXT, piece_bytes)};
  task.stages = text_stages(folder, tokenizer);
}

}  // namespace mlpk::tasks
