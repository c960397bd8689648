#include "packager/tasks/generation.h"

#include <cmath>

namespace mlpk::tasks {
namespace {

// With the value at which each does nothing.
constexpr auto kUnsupported = std::to_array<std::pair<const char*, double>>({
    {"num_beams", 1},
    {"num_beam_groups", 1},
    {"num_return_sequences", 1},
    {"no_repeat_ngram_size", 0},
    {"encoder_no_repeat_ngram_size", 0},
    {"encoder_repetition_penalty", 1},
    {"min_length", 0},
    {"min_new_tokens", 0},
    {"bad_words_ids", 0},
    {"force_words_ids", 0},
    {"constraints", 0},
    {"sequence_bias", 0},
    {"stop_strings", 0},
    {"forced_eos_token_id", -1},
    {"exponential_decay_length_penalty", 0},
    {"typical_p", 1},
    {"min_p", 0},
    {"top_h", -1},
    {"epsilon_cutoff", 0},
    {"eta_cutoff", 0},
    {"penalty_alpha", 0},
    {"guidance_scale", 1},
    {"dola_layers", 0},
    {"token_healing", 0},
    {"watermarking_config", 0},
    {"condition_on_prev_tokens", 0},
    {"return_timestamps", 0},
    {"no_speech_threshold", 1},
    {"logprob_threshold", -HUGE_VAL},
    {"compression_ratio_threshold", HUGE_VAL},
});

}  // namespace

Generation::Generation(Folder& folder) {
  const Settings genai = folder.settings("genai_config.json");
  own_ = folder.settings("generation_config.json")
             .otherwise(genai["search"])
             .otherwise(folder.settings("config.json"));
  model_ = genai["model"].otherwise(folder.settings("config.json"));
  for (const auto& [key, neutral] : kUnsupported)
    own_[key].refuse_unless(neutral, "remove it from that file to do without it");
}

Settings Generation::operator[](std::string_view key) const {
  return key.ends_with("_token_id") ? own_[key].otherwise(model_[key]) : own_[key];
}

void Generation::complete(mlpk_decoding& settings, bool has_encoder, const std::vector<int64_t>& more_stops,
                          tokenizer::Tables& lists, Arena& arena) const {
  const int64_t last = settings.vocabulary - 1;
  std::vector<int64_t> stops = (*this)["eos_token_id"].integers(0, last);
  stops.insert(stops.end(), more_stops.begin(), more_stops.end());
  std::vector<int64_t> opening;
  if (has_encoder) opening = {(*this)["decoder_start_token_id"].integer(0, last)};
  if (has_encoder && own_["forced_bos_token_id"])
    opening.push_back(own_["forced_bos_token_id"].integer(0, last));
  if (!has_encoder) own_["forced_bos_token_id"].refuse_unless(-1);
  settings.stops = lists.ids(stops);
  settings.suppressed = lists.ids(own_["suppress_tokens"].integers(0, last));
  settings.not_first = lists.ids(own_["begin_suppress_tokens"].integers(0, last));
  settings.opening = lists.ids(opening);
  settings.logits_at = arena.take(4 * settings.vocabulary);
}

}  // namespace mlpk::tasks
