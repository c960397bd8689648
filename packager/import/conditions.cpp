#include "packager/import/conditions.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "packager/import/data_sizes.h"

namespace mlpk::import {
namespace {

using ir::Dim;
using ir::Symbol;
using Conditions = std::vector<const ir::Require*>;

constexpr size_t kMostMeetings = 64;
constexpr size_t kMostConditions = 256;
constexpr int64_t kLongestStep = 256;

bool is_free(const Dim& first, const Dim& second, const ir::Signature& signature) {
  return !uses_later_symbol(first, signature.free_symbols) &&
         !uses_later_symbol(second, signature.free_symbols);
}

// Those that every call meets, and that its sizes decide.
Conditions conditions_of(const ir::Graph& graph) {
  Conditions found;
  for (const ir::Node* node : graph.body.nodes) {
    const auto* require = node->as<ir::Require>();
    if (require != nullptr && found.size() < kMostConditions &&
        is_free(require->first, require->second, graph.signature))
      found.push_back(require);
  }
  return found;
}

bool hold(const Conditions& conditions, const ir::Ints& values) {
  return std::ranges::all_of(conditions, [&](const ir::Require* require) {
    const int64_t first = require->first.evaluate(values);
    const int64_t second = require->second.evaluate(values);
    return require->exact ? first == second : first <= second;
  });
}

// Every free dimension as near to one size as it can be.
ir::Ints all_near(const ir::Signature& signature, int64_t size) {
  return mapped<int64_t>(std::span(signature.symbols).first(signature.free_symbols),
                         [&](const Symbol& symbol) { return std::clamp(size, symbol.min, symbol.max); });
}

// Two formulas in the same symbols differ only at the odd sizes that a model was not made for.
bool are_independent(const Dim& size, const Dim& other) {
  return other.is_constant() ||
         std::ranges::any_of(other.symbols(), [&](const Symbol& symbol) { return !size.uses(symbol); });
}

bool can_stretch(const ir::Graph& graph, const Dim& size, const Dim& other) {
  const Conditions conditions = conditions_of(graph);
  for (const int64_t own : {1, 0, 2}) {
    for (const int64_t rest : {int64_t{2}, int64_t{1}, int64_t{0}, int64_t{32}, kMaxExtent}) {
      ir::Ints values = all_near(graph.signature, rest);
      for (const Symbol& symbol : size.symbols()) values[symbol.id] = std::clamp(own, symbol.min, symbol.max);
      if (size.evaluate(values) == 1 && other.evaluate(values) != 1 && hold(conditions, values)) return true;
    }
  }
  return false;
}

std::set<int> symbols_in(const Meetings& meetings) {
  std::set<int> ids;
  for (const auto& [size, other] : meetings) {
    for (const Symbol& symbol : size.symbols()) ids.insert(symbol.id);
  }
  return ids;
}

// A dimension is tried by itself, with the others at the same size: that settles equalities between them.
void record_rule(const ir::Signature& signature, Conditions conditions, Symbol& symbol) {
  std::erase_if(conditions, [&](const ir::Require* require) {
    const Dim gap = require->second - require->first;
    const auto has_other_range = [&](const Symbol& other) {
      return other.max < symbol.min || other.min > symbol.max;
    };
    return !gap.uses(symbol) || (gap.symbols().size() > 1 && !require->exact) ||
           std::ranges::any_of(gap.symbols(), has_other_range);
  });
  if (conditions.empty()) return;
  const auto works = [&](int64_t size) { return hold(conditions, ir::Ints(signature.free_symbols, size)); };
  const int64_t low = std::max<int64_t>(symbol.min, 1);
  std::vector<bool> fits;
  for (int64_t size = low; size <= std::min(symbol.max, low + 4 * kLongestStep); ++size)
    fits.push_back(works(size));
  const int64_t count = std::ssize(fits);
  if (std::ranges::count(fits, true) == count) return;

  // Of the progressions that reach the end and hold half of their sizes, the densest. Multiples come first.
  for (int64_t step = 1; step <= std::min(kLongestStep, count - 1); ++step) {
    for (int64_t rest = 0; rest < step; ++rest) {
      const int64_t last = count - 1 - (low + count - 1 - rest + step) % step;
      int64_t first = last + step;
      while (first >= step && fits[first - step]) first -= step;
      const int64_t most = symbol.max - (symbol.max - rest + step) % step;
      if (first >= last || first > count / 2 || !works(most)) continue;
      symbol.step = step;
      symbol.first = low + first;
      return;
    }
  }
}

}  // namespace

std::function<bool(const Dim&, const Dim&)> collect_into(Meetings& meetings) {
  return [&meetings](const Dim& size, const Dim& other) {
    if (size.upper() == 1) return true;
    if (meetings.size() < kMostMeetings && are_independent(size, other) &&
        !contains(meetings, std::pair(size, other)))
      meetings.emplace_back(size, other);
    return false;
  };
}

void let_sizes_stretch(const Meetings& meetings, Options options, const Translate& translate,
                       ir::Graph& graph) {
  options.note = nullptr;
  Meetings kept = meetings;
  std::erase_if(kept, [&](const auto& pair) { return !is_free(pair.first, pair.second, graph.signature); });
  try {
    while (!kept.empty()) {
      const std::set<int> ids = symbols_in(kept);
      options.may_stretch = [&](const Dim& size, const Dim& other) {
        const auto is_kept = [&](const Symbol& symbol) { return ids.contains(symbol.id); };
        return size.upper() == 1 ||
               (std::ranges::all_of(size.symbols(), is_kept) && are_independent(size, other));
      };
      ir::Graph general = translate(options);
      std::erase_if(kept, [&](const auto& pair) { return !can_stretch(general, pair.first, pair.second); });
      if (symbols_in(kept) != ids) continue;
      graph = std::move(general);
      return;
    }
  } catch (const Error&) {
    return;  // the formulas grew too long, and a call in which the sizes differ fails
  }
}

void record_size_rules(ir::Graph& graph) {
  const Conditions conditions = conditions_of(graph);
  try {
    for (Symbol& symbol : std::span(graph.signature.symbols).first(graph.signature.free_symbols))
      record_rule(graph.signature, conditions, symbol);
  } catch (const Error&) {
    return;  // a size overflowed
  }
}

}  // namespace mlpk::import
