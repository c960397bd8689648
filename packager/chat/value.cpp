#include "packager/chat/value.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/lists.h"

namespace mlpk::chat {
namespace {

using ListPtr = std::shared_ptr<const List>;
using MapPtr = std::shared_ptr<Map>;

constexpr size_t kMostWork = 10'000'000;
constexpr int kDeepestValue = 32;

thread_local size_t spent = 0;

[[noreturn]] void refuse(const Value& value, std::string_view wanted) {
  constexpr auto kNames = std::to_array(
      {"an undefined value", "none", "a boolean", "a number", "a string", "a list", "a map", "a function"});
  fail("it has {} in place of {}", kNames.at(value.held.index()), wanted);
}

size_t weight(const Value& value) {
  return 16 + (value.as<std::string>() != nullptr ? value.string().size() : 0);
}

void hold(const Value& item, Value& whole) {
  spend(weight(held(item)));
  whole.depth = std::max(whole.depth, item.depth + 1);
  if (whole.depth > kDeepestValue) fail("it nests values more than {} deep", kDeepestValue);
}

Value arithmetic(std::string_view sign, int64_t a, int64_t b) {
  constexpr int64_t kLargest = int64_t{1} << 31;
  if (std::max(std::abs(a), std::abs(b)) > kLargest) fail("it computes with too large a number");
  if (sign == "+" || sign == "-") return {sign == "+" ? a + b : a - b};
  if (sign == "*") return {a * b};
  if (b == 0) fail("it divides by zero");
  const int64_t rest = (a % b + b) % b;
  return {sign == "%" ? rest : (a - rest) / b};
}

}  // namespace

void spend(size_t work) {
  if ((spent += work) > kMostWork) fail("it takes more than {} steps", kMostWork);
}

Value copy_of(const Value& value) {
  spend(weight(value));
  return value;
}

// At worst all of one is compared at each place of the other, though many bytes at a time.
void spend_on_search(const std::string& text, const std::string& wanted) {
  spend(text.size() * wanted.size() / 64);
}

void renew_budget() { spent = 0; }

// So no value can hold itself.
const Value& held(const Value& member) {
  if (member.is_namespace) fail("it puts a namespace into another value");
  return member;
}

Value make_string(std::string text) {
  spend(text.size());
  return {std::move(text)};
}

Value make_list(List items) {
  Value list;
  for (const Value& item : items) hold(item, list);
  list.held = std::make_shared<const List>(std::move(items));
  return list;
}

Value make_map(Map members) {
  Value map;
  for (const auto& [name, member] : members) hold(member, map);
  map.held = std::make_shared<Map>(std::move(members));
  return map;
}

bool Value::is_true() const {
  if (const auto* text = as<std::string>()) return !text->empty();
  if (as<bool>() != nullptr || as<int64_t>() != nullptr) return integer() != 0;
  if (const auto* list = as<ListPtr>()) return !(*list)->empty();
  if (const auto* map = as<MapPtr>()) return !(*map)->empty();
  return is_defined() && as<None>() == nullptr;
}

int64_t Value::integer() const {
  if (const auto* flag = as<bool>()) return *flag ? 1 : 0;
  if (as<int64_t>() == nullptr) refuse(*this, "a number");
  return *as<int64_t>();
}

const std::string& Value::string() const {
  if (as<std::string>() == nullptr) refuse(*this, "a string");
  return *as<std::string>();
}

std::string Value::text() const {
  if (!is_defined() || as<None>() != nullptr) return is_defined() ? "None" : "";
  if (const auto* flag = as<bool>()) return *flag ? "True" : "False";
  spend(weight(*this));
  return as<int64_t>() != nullptr ? std::to_string(integer()) : string();
}

List Value::items() const {
  List all;
  if (const auto* list = as<ListPtr>()) {
    all = **list;
  } else if (const auto* map = as<MapPtr>()) {
    for (const auto& [name, member] : **map) all.push_back({name});
  } else if (is_defined()) {
    spend(16 * string().size());
    for (std::string_view rest = string(); !rest.empty(); rest.remove_prefix(all.back().string().size()))
      all.push_back({std::string(rest.substr(0, std::max<size_t>(first_character(rest).length, 1)))});
  }
  for (const Value& item : all) spend(weight(item));
  return all;
}

Value Arguments::get(size_t position, const std::string& name) const {
  return position < in_order.size() ? copy_of(in_order[position])
         : by_name.contains(name)   ? copy_of(by_name.at(name))
                                    : Value();
}

bool equal(const Value& a, const Value& b) {
  spend(weight(a));
  const auto is_number = [](const Value& value) {
    return value.as<bool>() != nullptr || value.as<int64_t>() != nullptr;
  };
  if (is_number(a) && is_number(b)) return a.integer() == b.integer();
  if (a.held == b.held) return true;
  if (a.as<ListPtr>() != nullptr && b.as<ListPtr>() != nullptr)
    return std::ranges::equal(a.items(), b.items(), equal);
  const auto same = [](const auto& x, const auto& y) {
    spend(x.first.size());
    return x.first == y.first && equal(x.second, y.second);
  };
  return a.as<MapPtr>() != nullptr && b.as<MapPtr>() != nullptr &&
         std::ranges::equal(**a.as<MapPtr>(), **b.as<MapPtr>(), same);
}

Value operate(std::string_view sign, const Value& a, const Value& b) {
  const bool is_text = a.as<std::string>() != nullptr;
  if (sign == "==" || sign == "!=") return {equal(a, b) == (sign == "==")};
  if (sign == "~") return make_string(a.text() + b.text());
  if (sign == "in" && b.as<std::string>() != nullptr) {
    spend_on_search(b.string(), a.string());
    return {b.text().find(a.string()) != std::string::npos};
  }
  if (sign == "in")
    return {std::ranges::any_of(b.items(), [&](const Value& item) { return equal(a, item); })};
  if (sign[0] == '<' || sign[0] == '>') {
    const auto order = is_text ? a.string() <=> b.string() : a.integer() <=> b.integer();
    return {std::is_eq(order) ? sign.size() == 2 : std::is_lt(order) == (sign[0] == '<')};
  }
  if (sign == "+" && is_text) return make_string(a.string() + b.string());
  if (sign == "+" && a.as<ListPtr>() != nullptr && b.as<ListPtr>() != nullptr) {
    List all = a.items();
    std::ranges::copy(b.items(), std::back_inserter(all));
    return make_list(std::move(all));
  }
  if (sign != "*" || !is_text) return arithmetic(sign, a.integer(), b.integer());
  std::string repeated;
  for (int64_t i = 0; i < b.integer(); ++i) repeated += a.text();
  return {repeated};
}

Value subscript(const Value& value, const Value& key) {
  if (!value.is_defined()) refuse(value, "one with members");
  if (const auto* map = value.as<MapPtr>()) {
    spend(weight(key));
    const auto found = key.as<std::string>() != nullptr ? (*map)->find(key.string()) : (*map)->end();
    return found != (*map)->end() ? copy_of(found->second) : Value();
  }
  if (key.as<int64_t>() == nullptr || (value.as<ListPtr>() == nullptr && value.as<std::string>() == nullptr))
    return {};
  const List items = value.items();
  const int64_t index = key.integer() + (key.integer() < 0 ? std::ssize(items) : 0);
  return index >= 0 && index < std::ssize(items) ? items[index] : Value();
}

Value slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  const List items = value.items();
  const int64_t size = std::ssize(items);
  const auto is_given = [](const Value& bound) { return bound.is_defined() && bound.as<None>() == nullptr; };
  const int64_t stride = is_given(step) ? std::clamp(step.integer(), -size - 1, size + 1) : 1;
  if (stride == 0) fail("it slices in steps of 0");
  const int64_t low = stride < 0 ? -1 : 0;
  const auto place = [&](const Value& bound, bool is_high) {
    if (!is_given(bound)) return is_high ? low + size : low;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), low, low + size);
  };
  List part;
  for (int64_t i = place(start, stride < 0), end = place(stop, stride > 0); stride > 0 ? i < end : i > end;
       i += stride)
    part.push_back(items[i]);
  return value.as<std::string>() != nullptr ? make_string(joined(part, "", &Value::string))
                                            : make_list(std::move(part));
}

}  // namespace mlpk::chat
