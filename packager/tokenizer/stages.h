// A tokenizer's normalisers and splitting rules, as the stages of prelude/mlpk_text_stages.h.
#pragma once

#include <optional>

#include "formats/data/settings.h"
#include "packager/tokenizer/unicode.h"

namespace mlpk::tokenizer {

// The most bytes that one byte becomes.
struct Growth {
  double text = 1;
  double buffer = 1;  // with cuts and marks
};

class Stages {
 public:
  explicit Stages(Tables& tables) : tables_(tables) {}

  void add_normalizer(const Settings& normalizer);
  void add_pre_tokenizer(const Settings& rule);

  // The values are those of an MLPK_STAGE_ADDED.
  void add_tokens(const std::map<std::string, uint32_t>& tokens);
  void add_all(const Stages& later);

  // What the stages make of a text, without the cuts.
  std::string apply(const std::string& text);

  bool empty() const { return words_.empty(); }
  bool gives_bytes() const { return gives_bytes_; }  // after a ByteLevel
  Growth growth() const { return growth_; }
  uint32_t write() { return tables_.list(words_); }

 private:
  void add(const mlpk_stage& stage, double growth, double cuts = 1);
  void add_map(const Replacements& replacements, PointValues others = {}, double growth = 1);
  void add_form(bool with_compatibility, bool composes);
  void add_bert(const Settings& normalizer);
  void add_clusters(const Settings& charsmap);
  void add_replace(const Settings& normalizer);
  void add_prepend(const std::string& text, uint32_t mode);
  void add_split(uint32_t automaton, uint32_t mode, bool inverts = false);
  void add_split(const CodePoints& points, uint32_t mode);
  void add_metaspace(const Settings& rule);
  uint32_t automaton(const Settings& pattern);

  Tables& tables_;
  Words words_;
  Growth growth_;
  bool gives_bytes_ = false;
  uint32_t applied_ = 0;  // the list that apply() runs
};

// The character that a Metaspace puts for a space, and where it also puts one first.
std::string metaspace_mark(const Settings& metaspace);
std::optional<mlpk_prepending> metaspace_prefix(const Settings& metaspace);

}  // namespace mlpk::tokenizer
