#include "packager/ops/regex_syntax.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <string>

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"

namespace mlpk::ops {
namespace {

using Kind = Regex::Kind;

constexpr int kMostRepeats = 1000;
constexpr int kDeepestGroup = 100;
constexpr int32_t kLastCased = 0x1ffff;

// "az09"
CodePoints from_pairs(std::string_view ends) {
  CodePoints ranges;
  for (size_t i = 0; i + 1 < ends.size(); i += 2) ranges.emplace_back(ends[i], ends[i + 1]);
  return merged(ranges);
}

CodePoints in_either_case(CodePoints ranges) {
  static const std::vector<CodePoints> kAlike = [] {
    std::map<int32_t, CodePoints> by_letter;
    for (int32_t point = 0; point <= kLastCased; ++point) {
      const bool is_turkish_i = point == 0x130 || point == 0x131;  // which fold to nothing else
      if (!is_turkish_i && (utf8proc_tolower(point) != point || utf8proc_toupper(point) != point))
        by_letter[utf8proc_tolower(utf8proc_toupper(point))].emplace_back(point, point);
    }
    return mapped<CodePoints>(by_letter, [](const auto& entry) { return entry.second; });
  }();
  const CodePoints given = ranges;
  const auto is_given = [&](const std::pair<int32_t, int32_t>& letter) {
    const auto range =
        std::ranges::lower_bound(given, letter.first, {}, &std::pair<int32_t, int32_t>::second);
    return range != given.end() && range->first <= letter.first;
  };
  for (const CodePoints& letters : kAlike) {
    if (std::ranges::any_of(letters, is_given)) ranges.insert(ranges.end(), letters.begin(), letters.end());
  }
  return merged(ranges);
}

// Those whose general category starts so.
CodePoints of_category(const std::string& name) {
  static const std::map<std::string, CodePoints> kAll = [] {
    std::map<std::string, CodePoints> all;
    for (int32_t first = 0, end = 0; first <= kLastCodePoint; first = end) {
      while (end <= kLastCodePoint && utf8proc_category(end) == utf8proc_category(first)) ++end;
      all[utf8proc_category_string(first)].emplace_back(first, end - 1);
    }
    return all;
  }();
  CodePoints set;
  for (const auto& [category, points] : kAll) {
    if (name == "Any" || (!name.empty() && category.starts_with(name) && category != "Cn"))
      set.insert(set.end(), points.begin(), points.end());
  }
  return merged(set);
}

class Parser {
 public:
  Parser(std::string_view pattern, const Classes& classes)
      : pattern_(pattern), rest_(pattern), classes_(classes) {}

  Regex parse() {
    Regex regex = choice(0);
    if (!rest_.empty()) refuse("a ) without a (");
    return regex;
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail_unsupported("the regular expression {} has {}", quote(pattern_), what);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string_view take_until(std::string_view end) {
    const std::string_view text = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(text.size());
    if (!take(end)) refuse(fmt::format("no {} where one is needed", end));
    return text;
  }

  int32_t code_point() {
    if (rest_.empty()) refuse("a class or an escape that does not end");
    const auto [point, length] = first_character(rest_);
    if (length == 0) refuse("bytes that are not UTF-8");
    rest_.remove_prefix(length);
    return static_cast<int32_t>(point);
  }

  CodePoints cased(const CodePoints& set) const {
    return flags_.any_case ? in_either_case(merged(set)) : merged(set);
  }

  Regex choice(int depth) {
    if (depth > kDeepestGroup) refuse("groups that are nested too deeply");
    Regex result = {.kind = Kind::Choice, .parts = {{}}};
    while (!rest_.empty() && rest_[0] != ')') {
      std::vector<Regex>& sequence = result.parts.back().parts;
      if (take("|")) {
        result.parts.emplace_back();
      } else if (const bool is_counted = rest_[0] == '{';
                 const std::optional<std::pair<int, int>> counts = repeats()) {
        if (sequence.empty() || sequence.back().kind == Kind::Repeat) refuse("nothing to repeat");
        Regex part = std::exchange(sequence.back(), {Kind::Repeat, {}, {}, counts->first, counts->second});
        sequence.back().parts.push_back(std::move(part));
        sequence.back().is_lazy = take("?");
        if (classes_ && is_counted && sequence.back().is_lazy) refuse("a ? after a count");
        if (classes_ && !is_counted && take("+")) sequence.back() = possessive(sequence.back());
      } else if (take("\\Q")) {
        while (!rest_.empty() && !take("\\E")) sequence.push_back(literal(code_point()));
      } else {
        sequence.push_back(take("(") ? group(depth) : atom());
      }
    }
    return result;
  }

  std::optional<std::pair<int, int>> repeats() {
    if (take("*")) return {{0, Regex::kAnyNumber}};
    if (take("+")) return {{1, Regex::kAnyNumber}};
    if (take("?")) return {{0, 1}};
    const size_t end = rest_.find('}');
    if (rest_[0] != '{' || end == std::string_view::npos) return std::nullopt;
    const std::vector<std::string_view> numbers = mlpk::split(rest_.substr(1, end - 1), ",");
    const std::optional<int> least = parse_all<int>(numbers[0]);
    const std::optional<int> most =
        numbers.back().empty() ? Regex::kAnyNumber : parse_all<int>(numbers.back());
    if (!least || !most || numbers.size() > 2) return std::nullopt;
    if (*least < 0 || std::max(*least, *most) > kMostRepeats || (!numbers.back().empty() && *most < *least))
      refuse("a count of repeats that is out of range");
    rest_.remove_prefix(end + 1);
    return {{*least, *most}};
  }

  // It gives nothing back, so it ends only where it cannot go on.
  Regex possessive(const Regex& repeat) const {
    const Regex& part = repeat.parts[0];
    if (part.kind != Kind::Set) refuse("a possessive repeat of more than one character");
    const Regex end = {Kind::NotBefore, part.set};
    return repeat.most == 1 ? Regex{Kind::Choice, {}, {part, end}} : Regex{Kind::Sequence, {}, {repeat, end}};
  }

  Regex look_ahead(Kind kind) {
    const Regex next = atom();
    if (next.kind != Kind::Set || !take(")")) refuse("a look ahead of more than one character");
    return {kind, next.set};
  }

  Regex group(int depth) {
    if (classes_ && take("?=")) return look_ahead(Kind::Before);
    if (classes_ && take("?!")) return look_ahead(Kind::NotBefore);
    const Flags outer = flags_;
    if (rest_.starts_with("?P<") || (rest_.starts_with("?<") && rest_.find_first_of("=!") != 2)) {
      take_until(">");
    } else if (take("?")) {
      for (bool on = true; !take(":");) {
        if (!classes_ && take(")")) return {};  // the flags hold for the rest of the outer group
        const int32_t letter = code_point();
        if (letter > 127 || !contains(std::string_view(classes_ ? "i-" : "imsU-"), letter))
          refuse(classes_ ? "a kind of group that is not supported"
                          : "a kind of group that RE2 does not have");
        if (letter == '-') on = false;
        if (letter == 'i') flags_.any_case = on;
        if (letter == 'm') flags_.by_lines = on;
        if (letter == 's') flags_.dot_is_any = on;
      }
    }
    Regex inner = choice(depth + 1);
    if (!take(")")) refuse("a ( without a )");
    flags_ = outer;
    return inner;
  }

  Regex literal(int32_t point) const { return {Kind::Set, cased({{point, point}})}; }

  Regex atom() {
    if (take("^")) return {flags_.by_lines ? Kind::LineStart : Kind::TextStart};
    if (take("$")) return {flags_.by_lines || classes_ ? Kind::LineEnd : Kind::TextEnd};
    if (take("\\A")) return {Kind::TextStart};
    if (take("\\z")) return {Kind::TextEnd};
    if (take("\\b")) return {Kind::Boundary};
    if (take("\\B")) return {Kind::NoBoundary};
    if (take(".")) return {Kind::Set, all_but(flags_.dot_is_any ? CodePoints() : from_pairs("\n\n"))};
    if (take("[")) return {Kind::Set, bracketed()};
    if (const std::optional<CodePoints> set = named_class()) return {Kind::Set, *set};
    return literal(letter());
  }

  int32_t letter() {
    if (!take("\\")) return code_point();
    const int32_t point = code_point();
    if (point == 'x') {
      const bool is_braced = take("{");
      const std::string_view digits = is_braced ? take_until("}") : rest_.substr(0, 2);
      if (!is_braced) take(digits);
      int32_t number = -1;
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
      if (end != digits.data() + digits.size() || number < 0 || number > kLastCodePoint)
        refuse("a \\x without its digits");
      return number;
    }
    const size_t control =
        point < 128 ? std::string_view("afnrtv").find(static_cast<char>(point)) : std::string_view::npos;
    if (control != std::string_view::npos) return "\a\f\n\r\t\v"[control];
    if (point >= 128 || std::isalnum(point) != 0) refuse("an escape that is not supported");
    return point;
  }

  // As in RE2, only \p reaches beyond ASCII.
  std::optional<CodePoints> named_class() {
    if (rest_.size() < 2 || rest_[0] != '\\' || !contains(std::string_view("dswpDSWP"), rest_[1]))
      return std::nullopt;
    const char kind = static_cast<char>(std::tolower(rest_[1]));
    bool is_negated = kind != rest_[1];
    rest_.remove_prefix(2);
    CodePoints set = from_pairs(kind == 'd' ? "09" : (kind == 's' ? "\t\n\f\r  " : "09AZaz__"));
    if (classes_ && kind != 'p') set = classes_({&kind, 1});
    if (kind == 'p') {
      std::string name =
          take("{") ? std::string(take_until("}")) : std::string(1, static_cast<char>(code_point()));
      if (name.starts_with('^')) {
        is_negated = !is_negated;
        name.erase(0, 1);
      }
      set = classes_ ? classes_(name) : of_category(name);
      if (set.empty())
        refuse(fmt::format("the class {}, but only Unicode's general categories are supported", quote(name)));
    }
    return is_negated ? all_but(cased(set)) : cased(set);
  }

  CodePoints posix_class() {
    static const std::map<std::string_view, std::string_view> kClasses = {{"alnum", "09AZaz"},
                                                                          {"alpha", "AZaz"},
                                                                          {"ascii", {"\0\x7f", 2}},
                                                                          {"blank", "\t\t  "},
                                                                          {"cntrl", {"\0\x1f\x7f\x7f", 4}},
                                                                          {"digit", "09"},
                                                                          {"graph", "!~"},
                                                                          {"lower", "az"},
                                                                          {"print", " ~"},
                                                                          {"punct", "!/:@[`{~"},
                                                                          {"space", "\t\r  "},
                                                                          {"upper", "AZ"},
                                                                          {"word", "09AZaz__"},
                                                                          {"xdigit", "09AFaf"}};
    const bool is_negated = take("^");
    const auto found = kClasses.find(take_until(":]"));
    if (found == kClasses.end()) refuse("a class of an unknown name");
    return is_negated ? all_but(cased(from_pairs(found->second))) : from_pairs(found->second);
  }

  CodePoints bracketed(int depth = 0) {
    if (depth > kDeepestGroup) refuse("classes that are nested too deeply");
    const bool is_negated = take("^");
    CodePoints set;
    for (bool is_first = true; is_first || !take("]"); is_first = false) {
      if (classes_ && (take("[:") || take("&&"))) refuse("a kind of class that is not supported");
      if (const std::optional<CodePoints> named = take("[:")              ? posix_class()
                                                  : classes_ && take("[") ? bracketed(depth + 1)
                                                                          : named_class()) {
        set.insert(set.end(), named->begin(), named->end());
        continue;
      }
      const int32_t first = letter();
      const int32_t last = !rest_.starts_with("-]") && take("-") ? letter() : first;
      if (last < first) refuse("a range that runs backwards");
      set.emplace_back(first, last);
    }
    return is_negated ? all_but(cased(set)) : cased(set);
  }

  struct Flags {
    bool any_case = false;
    bool by_lines = false;
    bool dot_is_any = false;
  };

  std::string_view pattern_;
  std::string_view rest_;
  const Classes& classes_;
  Flags flags_;
};

}  // namespace

CodePoints merged(CodePoints ranges) {
  std::ranges::sort(ranges);
  CodePoints result;
  for (const auto& [first, last] : ranges) {
    if (result.empty() || first > result.back().second + 1) result.emplace_back(first, last);
    result.back().second = std::max(result.back().second, last);
  }
  return result;
}

CodePoints all_but(const CodePoints& ranges) {
  CodePoints result;
  int32_t next = 0;
  for (const auto& [first, last] : ranges) {
    if (first > next) result.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= kLastCodePoint) result.emplace_back(next, kLastCodePoint);
  return result;
}

Regex parse_regex(std::string_view pattern, const Classes& classes) {
  constexpr size_t kLongest = 1 << 14;
  constexpr int64_t kMostCategories = 64;  // each has hundreds of ranges
  const std::string lower = lower_case(pattern);
  int64_t categories = 0;
  for (size_t at = lower.find("\\p"); at != std::string::npos; at = lower.find("\\p", at + 1)) ++categories;
  if (pattern.size() > kLongest || categories > kMostCategories)
    fail_unsupported("a regular expression may have {} bytes, and {} classes of Unicode", kLongest,
                     kMostCategories);
  return Parser(pattern, classes).parse();
}

}  // namespace mlpk::ops
