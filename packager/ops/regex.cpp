// Thompson's construction over the bytes of UTF-8, and then the subset construction.
#include "packager/ops/regex.h"

#include <utf8proc.h>

#include <cctype>
#include <map>
#include <set>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/ops/regex_syntax.h"

namespace mlpk::ops {
namespace {

using Kind = Regex::Kind;

constexpr int64_t kMostPlaces = 100'000;
constexpr int64_t kMostWork = 50'000'000;
constexpr int64_t kMostSteps = 1 << 20;
constexpr int64_t kEffortOfAByte = 256;  // to parse it, where case does not count

// What assertions ask about the byte on either side.
enum class Side : uint8_t { Edge, Newline, Word, Other };

Side side_of(int byte) {
  if (byte == Automaton::kEndOfText) return Side::Edge;
  if (byte == '\n') return Side::Newline;
  return byte < 128 && (std::isalnum(byte) != 0 || byte == '_') ? Side::Word : Side::Other;
}

bool holds(Kind assertion, Side before, Side after) {
  switch (assertion) {
    case Kind::TextStart: return before == Side::Edge;
    case Kind::TextEnd: return after == Side::Edge;
    case Kind::LineStart: return before <= Side::Newline;
    case Kind::LineEnd: return after <= Side::Newline;
    case Kind::Boundary: return (before == Side::Word) != (after == Side::Word);
    case Kind::NoBoundary: return (before == Side::Word) == (after == Side::Word);
    default: return true;
  }
}

// A Set takes one byte from `low` to `high`. Any other goes on to all of `next` for free, if it holds.
struct Place {
  Kind kind = Kind::Choice;
  std::vector<int> next;
  int low = 0;
  int high = 0;
};

class Compiler {
 public:
  explicit Compiler(std::string_view pattern)
      : pattern_(pattern), entry_(add(parse_regex(pattern), kMatch)) {}

  Automaton finish() {
    Automaton result;
    std::set<int> edges = {0,       '\n', '\n' + 1, '0', '9' + 1, 'A',
                           'Z' + 1, '_',  '_' + 1,  'a', 'z' + 1, Automaton::kEndOfText};
    for (const Place& place : places_) {
      if (place.kind == Kind::Set) edges.insert({place.low, place.high + 1});
    }
    for (int byte = 0; byte <= Automaton::kEndOfText; ++byte) {
      result.class_count += edges.contains(byte) ? 1 : 0;
      result.classes[byte] = result.class_count - 1;
    }
    number({});
    for (const int byte : edges) result.starts.push_back(number({{entry_}, side_of(byte)}));
    for (size_t state = 0; state < states_.size(); ++state) {
      std::map<Side, std::vector<int>> reached;
      for (const int byte : edges) {
        const Side after = side_of(byte);
        if (!reached.contains(after)) reached[after] = closure(states_[state], after);
        std::set<int> next;
        for (const int at : reached[after]) {
          const Place& place = places_[at];
          if (place.kind == Kind::Set && place.low <= byte && byte <= place.high) next.insert(place.next[0]);
        }
        spend(work_, std::ssize(reached[after]), kMostWork);
        const int32_t target = next.empty() ? Automaton::kDead : number({{next.begin(), next.end()}, after});
        result.steps.push_back(2 * target + (contains(reached[after], kMatch) ? 1 : 0));
        spend(steps_, 1, kMostSteps);
      }
    }
    result.effort = made_ + work_ + steps_ + kEffortOfAByte * std::ssize(pattern_);
    return result;
  }

 private:
  static constexpr int kMatch = 0;
  using State = std::pair<std::vector<int>, Side>;  // the places, and what the last byte was

  void spend(int64_t& spent, int64_t amount, int64_t most) const {
    if ((spent += amount) > most)
      fail_unsupported("the regular expression {} needs too large a table", quote(pattern_));
  }

  int add(Place place) {
    spend(made_, 1, kMostPlaces);
    places_.push_back(std::move(place));
    return static_cast<int>(places_.size()) - 1;
  }

  // A range is cut until its ends have one length in UTF-8, and each of their bytes spans a range by itself.
  void add_range(int32_t first, int32_t last, int next, std::vector<int>& entries) {
    const auto cut = [&](int32_t end) {
      add_range(first, end, next, entries);
      add_range(end + 1, last, next, entries);
    };
    for (const int32_t longest : {0x7f, 0x7ff, 0xffff}) {
      if (first <= longest && longest < last) return cut(longest);
    }
    for (int32_t tail = 0x3f; last > 0x7f && tail < 0x40000; tail = tail << 6 | 0x3f) {
      if ((first & ~tail) == (last & ~tail)) continue;
      if ((first & tail) != 0) return cut(first | tail);
      if ((last & tail) != tail) return cut((last & ~tail) - 1);
    }
    std::array<uint8_t, 4> low{};
    std::array<uint8_t, 4> high{};
    utf8proc_encode_char(last, high.data());
    for (auto i = utf8proc_encode_char(first, low.data()); i-- > 0;) {
      const auto [known, is_new] = bytes_.try_emplace({low[i], high[i], next});
      if (is_new) known->second = add({Kind::Set, {next}, low[i], high[i]});
      next = known->second;
    }
    entries.push_back(next);
  }

  // Gives the place at which the expression starts, when it goes on to `next`.
  int add(const Regex& regex, int next) {
    spend(made_, 1, kMostPlaces);
    std::vector<int> entries;
    switch (regex.kind) {
      case Kind::Set:
        for (const auto& [first, last] : regex.set) add_range(first, last, next, entries);
        return add({Kind::Choice, entries});
      case Kind::Choice:
        for (const Regex& part : regex.parts) entries.push_back(add(part, next));
        return add({Kind::Choice, entries});
      case Kind::Sequence:
        for (size_t i = regex.parts.size(); i-- > 0;) next = add(regex.parts[i], next);
        return next;
      case Kind::Repeat: return add_repeats(regex, next);
      default: return add({regex.kind, {next}});
    }
  }

  int add_repeats(const Regex& regex, int after) {
    int next = after;
    if (regex.most == Regex::kAnyNumber) {
      next = add({Kind::Choice, {after}});
      const int again = add(regex.parts[0], next);
      places_[next].next.push_back(again);
    }
    for (int i = regex.least; i < regex.most; ++i)
      next = add({Kind::Choice, {after, add(regex.parts[0], next)}});
    for (int i = 0; i < regex.least; ++i) next = add(regex.parts[0], next);
    return next;
  }

  std::vector<int> closure(const State& state, Side after) const {
    std::set<int> seen;
    for (std::vector<int> pending = state.first; !pending.empty();) {
      const int at = pending.back();
      pending.pop_back();
      const Place& place = places_[at];
      if (seen.insert(at).second && place.kind != Kind::Set && holds(place.kind, state.second, after))
        pending.insert(pending.end(), place.next.begin(), place.next.end());
    }
    return {seen.begin(), seen.end()};
  }

  int32_t number(const State& state) {
    const auto [found, is_new] = numbers_.try_emplace(state, static_cast<int32_t>(states_.size()));
    if (is_new) states_.push_back(state);
    return found->second;
  }

  std::string_view pattern_;
  int64_t made_ = 0;
  int64_t work_ = 0;
  int64_t steps_ = 0;
  std::vector<Place> places_ = {{}};
  std::map<std::array<int, 3>, int>
      bytes_;  // places by their range and successor, so that endings are shared
  int entry_;
  std::vector<State> states_;
  std::map<State, int32_t> numbers_;
};

}  // namespace

Automaton compile_regex(std::string_view pattern) { return Compiler(pattern).finish(); }

}  // namespace mlpk::ops
