// Searching and mapping lists.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mlpk {

template <class List, class Value, class Key = std::identity>
bool contains(const List& list, const Value& value, Key key = {}) {
  return std::ranges::find(list, value, key) != std::ranges::end(list);
}

// What a function, or a pointer to a member, gives for each item.
template <class T, class List, class Function>
std::vector<T> mapped(const List& list, const Function& function) {
  std::vector<T> results;
  results.reserve(std::ranges::size(list));
  for (const auto& item : list) results.emplace_back(std::invoke(function, item));
  return results;
}

template <class List>
std::vector<std::string> names_of(const List& list) {
  return mapped<std::string>(list, [](const auto& item) { return item.name; });
}

// The first item of that name, or null.
template <class T>
const T* find_named(const std::vector<T>& list, std::string_view name) {
  const auto found = std::ranges::find(list, name, &T::name);
  return found == list.end() ? nullptr : &*found;
}

// The items, or what `spell` gives for each, with a separator between them.
template <class List = std::vector<std::string>, class Spell = std::identity>
std::string joined(const List& list, std::string_view separator = ", ", const Spell& spell = {}) {
  std::string text;
  std::string_view gap;
  for (const auto& item : list) text.append(std::exchange(gap, separator)).append(std::invoke(spell, item));
  return text;
}

}  // namespace mlpk
