// Values of flags that are FUNCTION=VALUE, or VALUE alone where there is one function.
#pragma once

#include <string>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::compose {

// Gives the function's name and the value. `rule` starts the message for a text that names none of several.
inline std::pair<std::string, std::string> for_function(const std::string& text,
                                                        const std::vector<std::string>& names,
                                                        std::string_view rule) {
  for (const std::string& name : names) {
    if (text.starts_with(name + "=")) return {name, text.substr(name.size() + 1)};
  }
  if (names.size() != 1)
    misuse("{}, but has {}{}", rule, quote(text),
           suggest_and_list(text.substr(0, text.find('=')), names, "functions"));
  return {names[0], text};
}

}  // namespace mlpk::compose
