// A model's text as C: identifiers, comments and string literals that are valid and harmless whatever it
// holds.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace mlpk {

// Letters, digits and underscores only, for use after a prefix. Any other character becomes an underscore.
std::string c_word(std::string_view name);

// A c_word() that starts with a letter, and is neither a keyword of C or C++ nor a name that their compilers,
// standard headers or the ABI's headers claim. A name that is all that already stays as it is.
std::string c_identifier(std::string_view name);

// The identifier, with an underscore after it if it is a keyword, or a name from ISO C's headers that a
// prefix and a word could spell, as in size_t.
std::string unreserved(const std::string& identifier);

// Why C programs would have trouble with a package of this name, which is a c_identifier(). Empty if they
// would not.
std::string trouble_with_package(const std::string& name);

// Hands out identifiers that differ from one another even in upper case, by adding _2, _3, ...
class NameScope {
 public:
  std::string add(std::string_view name) { return add_exactly(unreserved(c_identifier(name))); }
  std::string add_exactly(const std::string& identifier);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_numbers_;
};

std::string upper_case(std::string_view text);

// Printable ASCII on one line that cannot end or open a comment, join lines or form a trigraph.
std::string c_comment_text(std::string_view text);

// A string literal, quotes included, with exactly these bytes.
std::string c_string(std::string_view text);

}  // namespace mlpk
