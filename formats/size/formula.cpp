#include "formats/size/formula.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::ir {
namespace {

constexpr size_t kMaxFormulaLength = 1000;  // which also bounds how deep one nests
constexpr size_t kMaxTerms = 64;
// With those inside min, max and floordiv. Multiplying out repeats those in every term, so nesting them grows
// exponentially.
constexpr int64_t kMaxFactors = 1024;

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

class Formula {
 public:
  Formula(std::string_view text, std::span<const std::string> names, const Resolve& resolve)
      : whole_(trimmed(text)), rest_(whole_), names_(names), resolve_(resolve) {}

  Dim parse() {
    if (whole_.size() > kMaxFormulaLength) fail("a size is longer than {} characters", kMaxFormulaLength);
    Dim dim = sum();
    if (!trimmed(rest_).empty()) refuse();
    if (dim.upper() < 0) fail("the size {} is negative", quote(whole_));
    return dim;
  }

 private:
  [[noreturn]] void refuse() const {
    fail("{} is not a size\n  a size is a number, a name, or a formula such as 2*n + 1", quote(whole_));
  }

  bool take(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Dim sum_until(std::string_view token) {
    Dim dim = sum();
    if (!take(token)) refuse();
    return dim;
  }

  Dim sum() {
    Dim dim = take("-") ? -product() : product();
    for (;;) {
      if (take("+")) {
        dim = dim + product();
      } else if (take("-")) {
        dim = dim - product();
      } else {
        return dim;
      }
    }
  }

  Dim product() {
    Dim dim = atom();
    for (;;) {
      if (dim.terms().size() > kMaxTerms)
        fail("the size {} has more than {} terms", quote(whole_), kMaxTerms);
      if (part_count(dim) > kMaxFactors)
        fail("the size {} has more than {} factors once it is multiplied out", quote(whole_), kMaxFactors);
      if (take("*")) {
        dim = dim * atom();
      } else if (take("/")) {
        dim = quotient(dim, atom());
      } else {
        return dim;
      }
    }
  }

  Dim quotient(const Dim& a, const Dim& b) const {
    if (b.lower() < 0 || b == 0)
      fail("the size {} divides by what is zero or may be negative", quote(whole_));
    return floor_div(a, b);
  }

  Dim atom() {
    rest_ = trimmed(rest_);
    if (const std::string_view name = known_name(); !name.empty()) {
      rest_.remove_prefix(name.size());
      return resolve_(std::string(name));
    }
    if (take("(")) return sum_until(")");
    for (const std::string_view function : {"min(", "max(", "floordiv("}) {
      if (!take(function)) continue;
      const Dim a = sum_until(",");
      const Dim b = sum_until(")");
      if (function == "floordiv(") return quotient(a, b);
      return function == "min(" ? min(a, b) : max(a, b);
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    rest_.remove_prefix(word.size());
    if (word.empty()) refuse();
    if (std::isdigit(static_cast<unsigned char>(word[0])) == 0) return resolve_(word);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (end != word.data() + word.size()) refuse();
    if (error != std::errc() || number > kMaxListedSize) fail("the size {} is too large", quote(whole_));
    return number;
  }

  // The longest that fits.
  std::string_view known_name() const {
    std::string_view longest;
    for (const std::string& name : names_) {
      if (name.size() <= longest.size() || !rest_.starts_with(name)) continue;
      const char next = name.size() < rest_.size() ? rest_[name.size()] : ' ';
      if (!is_word_character(next) && next != '(') longest = name;
    }
    return longest;
  }

  std::string_view whole_;
  std::string_view rest_;
  std::span<const std::string> names_;
  const Resolve& resolve_;
};

}  // namespace

Dim parse_formula(std::string_view text, std::span<const std::string> names, const Resolve& resolve) {
  return Formula(text, names, resolve).parse();
}

}  // namespace mlpk::ir
