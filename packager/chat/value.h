// The values of a Jinja template, which behave as Python's do.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace mlpk::chat {

struct Value;
struct Arguments;
struct None {
  bool operator==(const None&) const = default;
};
using List = std::vector<Value>;
using Map = std::map<std::string, Value>;
using Callable = std::function<Value(const Arguments&)>;

// Undefined by default. Copies share a list or a map.
struct Value {
  std::variant<std::monostate, None, bool, int64_t, std::string, std::shared_ptr<const List>,
               std::shared_ptr<Map>, std::shared_ptr<const Callable>>
      held;
  int depth = 0;              // of lists and maps within each other
  bool is_namespace = false;  // a map whose members can be set

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_defined() const { return as<std::monostate>() == nullptr; }
  bool is_true() const;

  // Each fails for a value of another type.
  int64_t integer() const;
  const std::string& string() const;
  std::string text() const;  // as it is printed
  List items() const;        // a list's, a string's characters, a map's keys, or none if it is undefined
};

struct Arguments {
  List in_order;
  Map by_name;

  Value get(size_t position, const std::string& name = {}) const;
};

// These fail beyond the limits on size and depth.
Value make_string(std::string text);
Value make_list(List items);
Value make_map(Map members);
const Value& held(const Value& member);  // by one of those, which a namespace cannot be
inline Value make_callable(Callable callable) {
  return {std::make_shared<const Callable>(std::move(callable))};
}

bool equal(const Value& a, const Value& b);

// + - * // % ~ == != < <= > >= in
Value operate(std::string_view sign, const Value& a, const Value& b);

// A member or an item, which is undefined if there is none.
Value subscript(const Value& value, const Value& key);
Value slice(const Value& value, const Value& start, const Value& stop, const Value& step);

// Counts towards the most that one rendering may do, and fails beyond it.
void spend(size_t work);
Value copy_of(const Value& value);  // which costs as much as its text is long
void spend_on_search(const std::string& text, const std::string& wanted);
void renew_budget();

}  // namespace mlpk::chat
