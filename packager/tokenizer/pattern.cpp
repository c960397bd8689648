// A state is a list of places in the pattern, in the order in which backtracking would try them. Once one of
// them has matched, the later ones are dropped. So the last match that a run passes is the one that
// backtracking finds first. Characters that no set tells apart are one class.
#include "packager/tokenizer/pattern.h"

#include <set>

#include "formats/base/error.h"
#include "formats/base/lists.h"

namespace mlpk::tokenizer {
namespace {

using ops::Regex;
using Kind = Regex::Kind;

constexpr int64_t kMostWork = 20'000'000;
constexpr size_t kMostPlaces = 20'000;
constexpr size_t kMostSteps = 1 << 20;

// A Set takes a character. Any other goes on to each of `next` in turn, if it holds.
struct Place {
  Kind kind = Kind::Choice;
  std::vector<int> next;
  size_t set = 0;
};

class Compiler {
 public:
  explicit Compiler(const Regex& pattern) : entry_(add(pattern, kMatch)) {}

  uint32_t write(Tables& tables) {
    Words words = {tables.points(find_classes()), 0};
    members_.emplace_back(sets_.size());  // the end of the text
    words[1] = static_cast<uint32_t>(members_.size());
    number({});
    number({entry_});
    for (size_t state = 0; state < states_.size(); ++state) {
      for (size_t letter = 0; letter < members_.size(); ++letter) {
        words.push_back(step(states_[state], letter));
        if (state == 1 && words.back() % 2 == 1) fail("it can match an empty text");
      }
      if (words.size() > kMostSteps) refuse_size();
    }
    return tables.words(words);
  }

 private:
  static constexpr int kMatch = 0;

  [[noreturn]] static void refuse_size() { fail("it needs too large a table"); }

  void spend(size_t amount) {
    if ((work_ += static_cast<int64_t>(amount)) > kMostWork) refuse_size();
  }

  int add(Kind kind, std::vector<int> next, const CodePoints& set = {}) {
    if (places_.size() == kMostPlaces) refuse_size();
    places_.push_back({kind, std::move(next), sets_.try_emplace(set, sets_.size()).first->second});
    return static_cast<int>(places_.size()) - 1;
  }

  int add(const Regex& regex, int next) {
    spend(1 + regex.set.size());
    switch (regex.kind) {
      case Kind::Set:
      case Kind::Before:
      case Kind::NotBefore: return add(regex.kind, {next}, regex.set);
      case Kind::LineEnd: return add(Kind::NotBefore, {next}, ops::all_but({{'\n', '\n'}}));
      case Kind::TextEnd: return add(Kind::NotBefore, {next}, ops::all_but({}));
      case Kind::Choice:
        return add(Kind::Choice,
                   mapped<int>(regex.parts, [&](const Regex& part) { return add(part, next); }));
      case Kind::Sequence:
        for (size_t i = regex.parts.size(); i-- > 0;) next = add(regex.parts[i], next);
        return next;
      case Kind::Repeat: return add_repeats(regex, next);
      default: fail("it looks at what comes before a match");
    }
  }

  int add_repeats(const Regex& regex, const int after) {
    const auto either = [&](int again) {
      return regex.is_lazy ? std::vector{after, again} : std::vector{again, after};
    };
    int next = after;
    if (regex.most == Regex::kAnyNumber) {
      next = add(Kind::Choice, {});
      const int again = add(regex.parts[0], next);
      places_[next].next = either(again);
    }
    for (int i = regex.least; i < regex.most; ++i)
      next = add(Kind::Choice, either(add(regex.parts[0], next)));
    for (int i = 0; i < regex.least; ++i) next = add(regex.parts[0], next);
    return next;
  }

  PointValues find_classes() {
    std::map<int32_t, std::vector<size_t>> edges = {
        {0, {}}, {ops::kLastCodePoint + 1, {}}};  // the sets that begin or end
    for (const auto& [set, index] : sets_) {
      for (const auto& [first, last] : set) {
        edges[first].push_back(index);
        edges[last + 1].push_back(index);
      }
    }
    spend(edges.size() * sets_.size());
    PointValues classes;
    std::map<std::vector<bool>, uint32_t> numbers;
    std::vector<bool> within(sets_.size());
    for (auto edge = edges.begin(); edge->first <= ops::kLastCodePoint; ++edge) {
      for (const size_t index : edge->second) within[index].flip();
      const auto [known, is_new] = numbers.try_emplace(within, members_.size());
      if (is_new) members_.push_back(within);
      classes.set({{edge->first, std::next(edge)->first - 1}}, known->second);
    }
    return classes;
  }

  uint32_t step(const std::vector<int>& state, size_t letter) {
    std::vector<int> following;
    std::set<int> seen;
    for (std::vector<int> pending(state.rbegin(), state.rend()); !pending.empty();) {
      spend(4);
      const int at = pending.back();
      pending.pop_back();
      if (at == kMatch) return 2 * number(following) + 1;
      const Place& place = places_[at];
      const bool is_within = members_[letter][place.set];
      if (!seen.insert(at).second ||
          (place.kind != Kind::Choice && is_within == (place.kind == Kind::NotBefore)))
        continue;
      if (place.kind != Kind::Set) {
        pending.insert(pending.end(), place.next.rbegin(), place.next.rend());
      } else {
        following.push_back(place.next[0]);
      }
    }
    return 2 * number(following);
  }

  uint32_t number(const std::vector<int>& state) {
    const auto [found, is_new] = numbers_.try_emplace(state, states_.size());
    if (is_new) states_.push_back(state);
    return found->second;
  }

  int64_t work_ = 0;
  std::vector<Place> places_ = {{}};
  std::map<CodePoints, size_t> sets_;
  int entry_;
  std::vector<std::vector<bool>> members_;  // by class and set
  std::vector<std::vector<int>> states_;
  std::map<std::vector<int>, uint32_t> numbers_;
};

}  // namespace

uint32_t add_pattern(const Regex& pattern, Tables& tables) { return Compiler(pattern).write(tables); }

}  // namespace mlpk::tokenizer
