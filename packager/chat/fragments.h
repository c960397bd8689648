// A chat template as the fixed text between the messages.
#pragma once

#include <array>
#include <map>
#include <string>

#include "packager/prelude/mlpk_settings.h"

namespace mlpk::chat {

struct Fragments {
  std::array<std::string, MLPK_FRAGMENT_COUNT> texts;
  bool has_system = false;
  int64_t trimmed_roles = 0;  // a bit for each mlpk_role whose text loses the white space at its ends
};

// `tokens` are its variables, such as eos_token. Fails, with a clause, for a template that is more than such
// fragments.
Fragments find_fragments(std::string_view jinja, const std::map<std::string, std::string>& tokens);

}  // namespace mlpk::chat
