// What a folder says about choosing tokens.
#pragma once

#include "packager/tasks/decoder.h"
#include "packager/tokenizer/tables.h"

namespace mlpk::tasks {

class Generation {
 public:
  // Fails, by its name, for a setting that would change the result and is not supported.
  explicit Generation(Folder& folder);

  // From the first of the folder's files that has such settings.
  Settings operator[](std::string_view key) const;

  // Fills in the stop tokens, with `more_stops`, and the other lists. The logits get their place.
  void complete(mlpk_decoding& settings, bool has_encoder, const std::vector<int64_t>& more_stops,
                tokenizer::Tables& lists, Arena& arena) const;

 private:
  Settings own_;
  Settings model_;
};

}  // namespace mlpk::tasks
