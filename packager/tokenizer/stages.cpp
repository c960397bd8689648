#include "packager/tokenizer/stages.h"

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "packager/prelude/mlpk_text_stages.h"
#include "packager/tokenizer/charsmap.h"
#include "packager/tokenizer/generated/unicode_classes.h"
#include "packager/tokenizer/pattern.h"

namespace mlpk::tokenizer {
namespace {

using ops::Regex;

constexpr size_t kMostStages = 48;
constexpr size_t kLongestInsert = 256;
constexpr size_t kLongestLiteral = 1024;
constexpr std::string_view kByteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

double ratio(size_t a, size_t b) { return static_cast<double>(a) / static_cast<double>(b); }

void check_count(const Words& stages) {
  if (stages.size() > 4 * kMostStages) fail("it has more than {} stages", kMostStages);
}

Regex one_of(CodePoints points) { return {Regex::Kind::Set, std::move(points)}; }
Regex run_of(CodePoints points) {
  return {Regex::Kind::Repeat, {}, {one_of(std::move(points))}, 1, Regex::kAnyNumber};
}

Regex literal(std::string_view text) {
  Regex sequence;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    text.remove_prefix(length);
    sequence.parts.push_back(one_of({{code, code}}));
  }
  return sequence;
}

CodePoints character(const Settings& setting) {
  const std::string& text = setting.text();
  if (text.empty() || first_character(text).length != text.size()) setting.fail("must be one character");
  return literal(text).parts[0].set;
}

const std::string& insert(const Settings& setting) {
  if (setting.text().size() > kLongestInsert) setting.fail("has more than {} bytes", kLongestInsert);
  return setting.text();
}

uint32_t splitting(const Settings& behavior) {
  const std::map<std::string, uint32_t> modes = {{"Removed", MLPK_REMOVED},
                                                 {"Isolated", MLPK_ISOLATED},
                                                 {"MergedWithPrevious", MLPK_WITH_PREVIOUS},
                                                 {"MergedWithNext", MLPK_WITH_NEXT},
                                                 {"Contiguous", MLPK_CONTIGUOUS}};
  const auto found = modes.find(behavior.text("Isolated"));
  if (found == modes.end()) behavior.refuse();
  return found->second;
}

}  // namespace

std::string metaspace_mark(const Settings& metaspace) {
  return utf8(character(metaspace["replacement"])[0].first);
}

std::optional<mlpk_prepending> metaspace_prefix(const Settings& metaspace) {
  const std::string scheme =
      metaspace["prepend_scheme"].text(metaspace["add_prefix_space"].flag(true) ? "always" : "never");
  if (scheme == "never") return std::nullopt;
  if (scheme != "always" && scheme != "first") metaspace["prepend_scheme"].refuse();
  return scheme == "first" ? MLPK_TO_FIRST_UNLESS_THERE : MLPK_UNLESS_THERE;
}

void Stages::add(const mlpk_stage& stage, double growth, double cuts) {
  words_.insert(words_.end(), {stage.kind, stage.table, stage.second, stage.mode});
  check_count(words_);
  growth_ = {growth_.text * std::max(growth, 1.0), growth_.buffer * std::max(growth, 1.0) * cuts};
}

void Stages::add_all(const Stages& later) {
  words_.insert(words_.end(), later.words_.begin(), later.words_.end());
  check_count(words_);
  growth_ = {growth_.text * later.growth_.text, growth_.buffer * later.growth_.buffer};
}

void Stages::add_tokens(const std::map<std::string, uint32_t>& tokens) {
  size_t shortest = MLPK_MARK_BYTES;
  bool reads_letters = false;
  for (const auto& [text, value] : tokens) {
    shortest = std::min(shortest, text.size());
    reads_letters |= (value & (MLPK_WHOLE_WORD | MLPK_STRIPS_LEFT | MLPK_STRIPS_RIGHT)) != 0;
  }
  add({MLPK_STAGE_ADDED, tables_.trie(tokens), reads_letters ? tables_.points(letter_kinds()) : 0}, 1,
      ratio(MLPK_MARK_BYTES, shortest));
}

std::string Stages::apply(const std::string& text) {
  if (empty()) return text;
  if (applied_ == 0) applied_ = write();
  const size_t room = 64 * text.size() + kLongestInsert;
  std::vector<uint8_t> buffers(2 * room);
  const auto* start = reinterpret_cast<const uint8_t*>(text.data());
  mlpk_source source = {start, start + text.size()};
  if (mlpk_run_stages(tables_.data(), applied_, &source, buffers.data(), room) == 0)
    fail("its normaliser makes too much of the added token {}", quote(text));
  std::string result(source.at, source.end);
  std::erase(result, static_cast<char>(MLPK_CUT));
  return result;
}

void Stages::add_map(const Replacements& replacements, PointValues others, double growth) {
  for (const auto& [point, text] : replacements) {
    if (others.values[point] != MLPK_UNCHANGED) continue;
    others.values[point] = tables_.string(text);
    growth = std::max(growth, ratio(text.size(), utf8(point).size()));
  }
  add({MLPK_STAGE_MAP, tables_.points(others)}, growth);
}

void Stages::add_form(bool with_compatibility, bool composes) {
  const uint32_t classes = tables_.points(combining_classes());
  add_map(decompositions(with_compatibility));
  add({MLPK_STAGE_ORDER, classes}, 1);
  if (composes) add({MLPK_STAGE_COMPOSE, classes, tables_.pairs(compositions())}, 1);
}

void Stages::add_bert(const Settings& normalizer) {
  const bool lowers = normalizer["lowercase"].flag(true);
  PointValues first;
  if (normalizer["clean_text"].flag(true))
    first.set(white_space(), tables_.string(" "))
        .set(points_of(kControls), tables_.string(""))
        .set({{' ', ' '}}, MLPK_UNCHANGED);
  if (normalizer["handle_chinese_chars"].flag(true)) first.set(points_of(kIdeographs), MLPK_BETWEEN_SPACES);
  const Replacements lower = lowers ? lower_cases() : Replacements();
  const bool strips = normalizer["strip_accents"].flag(lowers);
  add_map(strips ? Replacements() : lower, std::move(first), ratio(5, 3));
  if (!strips) return;
  add_form(false, false);
  add_map(lower, PointValues().set(points_of(kNonspacingMarks), tables_.string("")));
}

void Stages::add_clusters(const Settings& charsmap) {
  std::map<std::string, uint32_t> rules;
  double growth = 1;
  for (const auto& [key, replacement] : read_charsmap(charsmap)) {
    rules[key] = tables_.string(replacement);
    growth = std::max(growth, ratio(replacement.size(), key.size()));
  }
  add({MLPK_STAGE_CLUSTERS, tables_.trie(rules), tables_.points(cluster_classes())}, growth);
}

uint32_t Stages::automaton(const Settings& pattern) {
  const Settings given = pattern["Regex"].otherwise(pattern["String"]);
  const std::string& text = given.text();
  if (!pattern["Regex"] && text.size() > kLongestLiteral)
    given.fail("has more than {} bytes", kLongestLiteral);
  try {
    return add_pattern(pattern["Regex"] ? ops::parse_regex(text, class_named) : literal(text), tables_);
  } catch (const Error& error) {
    given.refuse(error.what());
  }
}

void Stages::add_replace(const Settings& normalizer) {
  const std::string& content = insert(normalizer["content"]);
  add({MLPK_STAGE_REPLACE, automaton(normalizer["pattern"]), tables_.string(content)},
      ratio(content.size(), 1));
}

void Stages::add_prepend(const std::string& text, uint32_t mode) {
  add({MLPK_STAGE_PREPEND, tables_.string(text), 0, mode}, ratio(1 + text.size(), 1));
}

void Stages::add_normalizer(const Settings& normalizer) {
  if (!normalizer) return;
  const std::string& type = normalizer["type"].text();
  if (type == "Sequence") {
    for (const Settings& item : normalizer["normalizers"].items()) add_normalizer(item);
  } else if (type == "BertNormalizer") {
    add_bert(normalizer);
  } else if (type == "NFD" || type == "NFKD" || type == "NFC" || type == "NFKC") {
    add_form(type[2] == 'K', type.back() == 'C');
  } else if (type == "Lowercase") {
    add_map(lower_cases());
  } else if (type == "StripAccents") {
    add_map({}, PointValues().set(points_of(kMarks), tables_.string("")));
  } else if (type == "Nmt") {
    add_map({}, PointValues()
                    .set(points_of("1-8 b e-1f 7f 8f 9f"), tables_.string(""))
                    .set(points_of("9-a c-d 1680 200b-200f 2028-2029 2581 feff fffd"), tables_.string(" ")));
  } else if (type == "Precompiled") {
    if (!normalizer["precompiled_charsmap"].text("").empty())
      add_clusters(normalizer["precompiled_charsmap"]);
  } else if (type == "Replace") {
    add_replace(normalizer);
  } else if (type == "Prepend") {
    add_prepend(insert(normalizer["prepend"]), MLPK_TO_EACH);
  } else if (type == "Strip") {
    add({MLPK_STAGE_STRIP, tables_.points(letter_kinds()), 0,
         (normalizer["strip_left"].flag(true) ? MLPK_STRIPS_LEFT : 0) |
             (normalizer["strip_right"].flag(true) ? MLPK_STRIPS_RIGHT : 0)},
        1);
  } else {
    normalizer["type"].refuse();
  }
}

void Stages::add_split(uint32_t automaton, uint32_t mode, bool inverts) {
  add({MLPK_STAGE_SPLIT, automaton, inverts ? 1U : 0U, mode}, 1, 2);
}

void Stages::add_split(const CodePoints& points, uint32_t mode) {
  add_split(add_pattern(one_of(points), tables_), mode);
}

void Stages::add_metaspace(const Settings& rule) {
  const std::string mark = metaspace_mark(rule);
  add_map({{' ', mark}});
  if (const auto prefix = metaspace_prefix(rule)) add_prepend(mark, *prefix);
  if (rule["split"].flag(true)) add_split(character(rule["replacement"]), MLPK_WITH_NEXT);
}

void Stages::add_pre_tokenizer(const Settings& rule) {
  if (!rule) return;
  const std::string& type = rule["type"].text();
  if (gives_bytes_) rule["type"].refuse("nothing can follow a ByteLevel");
  if (type == "Sequence") {
    for (const Settings& item : rule["pretokenizers"].items()) add_pre_tokenizer(item);
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    add_split(white_space(), MLPK_REMOVED);
    if (type == "BertPreTokenizer") add_split(points_of(kPunctuation), MLPK_ISOLATED);
  } else if (type == "Whitespace") {
    CodePoints known = word_letters();
    std::ranges::copy(white_space(), std::back_inserter(known));
    const Regex runs = {
        Regex::Kind::Choice, {}, {run_of(word_letters()), run_of(ops::all_but(ops::merged(known)))}};
    add_split(add_pattern(runs, tables_), MLPK_REMOVED, true);
  } else if (type == "Punctuation") {
    add_split(points_of(kPunctuation), splitting(rule["behavior"]));
  } else if (type == "Digits") {
    add_split(points_of(kNumerals), rule["individual_digits"].flag(false) ? MLPK_ISOLATED : MLPK_CONTIGUOUS);
  } else if (type == "CharDelimiterSplit") {
    add_split(character(rule["delimiter"]), MLPK_REMOVED);
  } else if (type == "Split") {
    add_split(automaton(rule["pattern"]), splitting(rule["behavior"]), rule["invert"].flag(false));
  } else if (type == "Metaspace") {
    add_metaspace(rule);
  } else if (type == "ByteLevel") {
    if (rule["add_prefix_space"].flag(true)) add_prepend(" ", MLPK_UNLESS_THERE);
    if (rule["use_regex"].flag(true))
      add_split(add_pattern(ops::parse_regex(kByteLevelPattern, class_named), tables_), MLPK_ISOLATED);
    gives_bytes_ = true;
  } else {
    rule["type"].refuse();
  }
}

}  // namespace mlpk::tokenizer
