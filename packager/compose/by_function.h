// Values of flags that are FUNCTION=VALUE, or VALUE alone where there is one function.
#pragma once

#include <string>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::compose {

struct ForFunction {
  size_t function = 0;  // among the names
  std::string value;
};

// `rule` starts the message for a text that names none of several.
inline ForFunction for_function(const std::string& text, const std::vector<std::string>& names,
                                std::string_view rule) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (text.starts_with(names[i] + "=")) return {i, text.substr(names[i].size() + 1)};
  }
  if (names.size() != 1)
    misuse("{}, but has {}{}", rule, quote(text),
           suggest_and_list(text.substr(0, text.find('=')), names, "functions"));
  return {0, text};
}

}  // namespace mlpk::compose
