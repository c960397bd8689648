// A model's text as C: identifiers, comments and string literals that are valid and harmless whatever it
// holds.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace mlpk::emit {

// Letters, digits and single underscores, starting with a letter, and neither a keyword of C or C++ nor a
// name that their compilers and standard headers define. A name that is all that already stays as it is.
std::string c_identifier(std::string_view name);

// Hands out identifiers that differ from one another, by adding _2, _3, ...
class NameScope {
 public:
  std::string add(std::string_view name);

 private:
  std::set<std::string> taken_;
};

// Printable ASCII on one line that cannot end or open a comment, join lines or form a trigraph.
std::string c_comment_text(std::string_view text);

// A string literal, quotes included, with exactly these bytes.
std::string c_string(std::string_view text);

}  // namespace mlpk::emit
