#include "packager/tasks/speech.h"

#include "formats/base/escape.h"
#include "packager/tasks/encoder.h"
#include "packager/tasks/generation.h"
#include "packager/tasks/mel.h"
#include "packager/tasks/text.h"

namespace mlpk::tasks {
namespace {

// The most floats that a 32-bit machine has in one array: nine hours at 16 kHz.
constexpr int64_t kMostSamples = (int64_t{1} << 29) - 1;

// Speech has under 30 bytes a second. A window that repeats itself has more.
constexpr int64_t kBytesInASecond = 250;

constexpr int64_t kUsualSeconds = 30;
constexpr int64_t kMostSeconds = 3600;
constexpr int64_t kLeastMilliseconds = 25;  // one frame
constexpr double kVarianceFloor = 1e-7;

// These lists are searched for each other's items.
std::vector<Settings> short_list(const Settings& list) {
  constexpr size_t kLongest = 4096;
  std::vector<Settings> items = list.items();
  if (items.size() > kLongest) list.fail("has {} items, and the limit is {}", items.size(), kLongest);
  return items;
}

// Gives the input "language". What the settings force is its default.
ir::Port read_languages(const Generation& generation, mlpk_transcribing& settings, tokenizer::Tables& lists) {
  const int64_t last = settings.decoding.vocabulary - 1;
  const bool is_multilingual = generation["is_multilingual"].flag(true);
  std::vector<std::string> codes = {"auto"};
  std::vector<int64_t> ids;
  for (const Settings& language :
       is_multilingual ? short_list(generation["lang_to_id"]) : std::vector<Settings>()) {
    ids.push_back(language.integer(0, last));
    std::erase_if(codes.emplace_back(language.key()),
                  [](char c) { return contains(std::string_view("<|>"), c); });
  }
  const std::string task = generation["task"].text("transcribe");
  settings.task = ids.empty() ? -1 : generation["task_to_id"][task].integer(0, last);
  settings.languages = lists.ids(ids);

  std::string code = generation["language"].text("auto");
  std::erase_if(code, [](char c) { return contains(std::string_view("<|>"), c); });
  if (!contains(codes, code)) generation["language"].refuse("give one of the codes of lang_to_id");
  const std::vector<Settings> tasks = short_list(generation["task_to_id"]);
  for (const Settings& pair : generation["language"] || generation["task"]
                                  ? std::vector<Settings>()
                                  : short_list(generation["forced_decoder_ids"])) {
    if (pair.items().size() != 2) pair.refuse();
    if (!pair.items()[1]) continue;
    const int64_t id = pair.items()[1].integer(0, last);
    if (contains(ids, id)) {
      code = codes[1 + (std::ranges::find(ids, id) - ids.begin())];
    } else if (contains(tasks, id, [&](const Settings& one) { return one.integer(0, last); })) {
      settings.task = id;
    } else if (id != settings.no_timestamps) {
      pair.refuse();
    }
  }
  const auto usual = static_cast<double>(std::ranges::find(codes, code) - codes.begin());
  return optional_input("language", DType::I64, usual, codes);
}

void add_windowed(Folder& folder, Task& task) {
  const Mel mel = read_mel(folder);
  const Generation generation(folder);
  generation["repetition_penalty"].refuse_unless(1);
  if (!generation["eos_token_id"]) generation["eos_token_id"].refuse();
  const tokenizer::Tokenizer tokenizer = read_tokenizer(folder);
  const tokenizer::Detokenizer detokenizer = read_detokenizer(folder, tokenizer);
  const int64_t positions = folder.settings("config.json", true)["max_target_positions"].integer(8, 1 << 16);
  if (folder.spec().context)
    fail("--context is for text, and the decoder has its {} positions for each window of a recording",
         positions);
  const Decoder decoder =
      read_decoder(folder, positions, import_on(folder, folder.models().encoder, [&](Builder&) {
                     return ir::Port{"input_features", {DType::F32, {1, mel.bands, mel.frames}}};
                   }));
  if (!decoder.source.is_constant() || decoder.source == 0 || mel.frames % decoder.source.upper() != 0)
    fail("{} makes {} positions of {} frames, so timestamps have no meaning", folder.models().encoder,
         to_string(decoder.source), mel.frames);

  Arena arena;
  tokenizer::Tables lists;
  const Settings latest = generation["max_initial_timestamp_index"];
  mlpk_transcribing settings = {
      .decoding = decoder.settings,
      .hop = mel.hop,
      .fft = mel.fft,
      .frames = mel.frames,
      .mels = mel.bands,
      .positions = decoder.source.upper(),
      .no_timestamps = generation["no_timestamps_token_id"].integer(0, decoder.settings.vocabulary - 2),
      .latest_start = latest ? latest.integer(0, INT32_MAX) : INT32_MAX,
      .samples_at = arena.take(4 * (mel.frames + mel.hops_in_a_frame()) * mel.hop),
      .mel_at = arena.take(4 * mel.frames * mel.bands),
      .features_at = arena.take(4 * mel.frames * mel.bands),
      .ids_at = arena.take(8 * positions),
      .least_bytes = positions * detokenizer.bytes_for_an_id,
      .samples_for_a_byte = std::max<int64_t>(mel.rate / kBytesInASecond, 1)};
  generation.complete(settings.decoding, true, {}, lists, arena);
  const ir::Port language = read_languages(generation, settings, lists);

  const ir::Symbol count = {0, "sample_count", 0, kMostSamples};
  Builtin builtin = {"mlpk_transcribe",
                     {settings_tensor(settings), lists.finish(), detokenizer.tables},
                     {{count}, 1, {samples_input(Dim(count), mel.rate), language}},
                     arena.size(),
                     decoder.parts};
  builtin.parts.push_back(mel_part(mel));
  set_text_output("text", floor_div(Dim(count), settings.samples_for_a_byte) + settings.least_bytes,
                  builtin.signature);
  task.main = define("transcribe", builtin);
}

void add_ctc(Folder& folder, Task& task) {
  const Settings config = folder.settings("preprocessor_config.json", true);
  config["feature_size"].refuse_unless(1);
  const int64_t rate = config["sampling_rate"].integer(1000, kMaxSampleRate);
  const int64_t seconds = folder.spec().context.value_or(kUsualSeconds);
  if (seconds < 1 || seconds > kMostSeconds)
    fail("--context is {}, but must be from 1 to {} seconds", seconds, kMostSeconds);
  if (!folder.spec().context)
    folder.note(fmt::format(
        "the model takes a recording whole, of up to {} seconds; set that with --context N", seconds));
  const auto count = [&](Builder& b) {
    return b.free_symbol("sample_count", rate * kLeastMilliseconds / 1000, rate * seconds);
  };

  const std::string& path = folder.models().model;
  ir::Graph graph = import_on(
      folder, path, [&](Builder& b) { return ir::Port{"input_values", {DType::F32, {1, count(b)}}}; });
  const ir::Type logits = keep_output(graph, path, {"logits"}).type;
  if (logits.rank() != 3 || !logits.shape[2].is_constant())
    fail("{} gives {}, and no scores for each frame", path, to_string(logits));
  const ir::FunctionPtr first = define("standardise", [&](Builder& b) {
    const Value samples = b.with_rank(add_input(b, samples_input(count(b), rate)), 2);
    b.output("input_values",
             config["do_normalize"].flag(true) ? b.normalize(samples, true, kVarianceFloor) : samples);
  });
  task.stages = {define_function("predict", ir::Convention::Internal, std::move(graph))};
  const ir::FunctionPtr last = ctc_stage(folder, logits.shape[1].upper(), logits.shape[2].upper());
  task.main = define_function("transcribe", ir::Convention::Internal, chain({first, task.stages[0], last}));
}

}  // namespace

ir::FunctionPtr ctc_stage(Folder& folder, int64_t most_frames, int64_t tokens) {
  const Settings config = folder.settings("tokenizer_config.json");
  const auto token = [&](const char* key, std::string_view usual) {
    return config[key].is(value::Node::Kind::Object) ? config[key]["content"].text()
                                                     : config[key].text(usual);
  };
  for (const char* key : {"target_lang", "phonemizer_lang"}) config[key].refuse_unless(0);
  const Settings file = folder.settings("vocab.json", true);
  const tokenizer::Vocabulary vocabulary = tokenizer::read_vocabulary(file, {});
  const auto blank = vocabulary.ids.find(token("pad_token", "<pad>"));
  if (blank == vocabulary.ids.end()) file.fail("lacks the blank, {}", token("pad_token", "<pad>"));
  if (tokens == 0) tokens = std::ssize(vocabulary.texts);
  if (tokens > MLPK_ID_MASK)
    fail("the model has scores for {} tokens, and the limit is {}", tokens, MLPK_ID_MASK);
  const std::array ends = {token("bos_token", "<s>"), token("eos_token", "</s>")};
  const std::string delimiter = token("word_delimiter_token", "|");

  const tokenizer::Replacements lower =
      config["do_lower_case"].flag(false) ? tokenizer::lower_cases() : tokenizer::Replacements();
  std::vector<std::optional<tokenizer::Spelling>> spellings(std::max(tokens, std::ssize(vocabulary.texts)));
  for (const auto& [text, id] : vocabulary.ids) {
    if (contains(ends, text)) continue;
    std::string spelling;
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(first_character(rest).length)) {
      const auto [code, length] = first_character(rest);
      spelling += lower.contains(static_cast<int32_t>(code)) ? lower.at(static_cast<int32_t>(code))
                                                             : std::string(rest.substr(0, length));
    }
    if (text == delimiter) spelling = token("replace_word_delimiter_char", " ");
    spellings[id] = {spelling, spelling};
  }
  const ir::FunctionPtr spell = detokenize_stage(tokenizer::make_detokenizer(spellings), most_frames, true);
  return define("ctc", [&](Builder& b) {
    const Dim frames = b.free_symbol("frames", 1, most_frames);
    const Value ids = b.flatten(b.arg_reduce(b.input("logits", {DType::F32, {1, frames, tokens}}), 2, true));
    const Value is_dropped = b.either(b.eq(ids, b.pad(ids, {1}, {-1}, -1.0)), b.eq(ids, blank->second));
    const Value kept = b.take(ids, b.nonzero(b.unary(ir::Fn::Not, is_dropped)), 0);
    const Value text = b.call(spell, {kept})[0];
    const Dim size = b.bind(b.size(text.dim(0)), "transcript_size", 0, text.dim(0).upper());
    add_output(b, b.slice(text, 0, 0, size), spell->signature().outputs[0]);
  });
}

void add_transcribe(Folder& folder, Task& task) {
  (folder.models().encoder.empty() ? add_ctc : add_windowed)(folder, task);
}

}  // namespace mlpk::tasks
