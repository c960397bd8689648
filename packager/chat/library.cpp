#include "packager/chat/library.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/value/building.h"
#include "formats/value/json.h"

namespace mlpk::chat {
namespace {

using MapPtr = std::shared_ptr<Map>;

constexpr std::string_view kPythonSpaces = " \t\n\r\f\v";

std::string stripped(std::string text, const Value& letters, bool left, bool right) {
  const std::string own =
      letters.as<std::string>() != nullptr ? letters.string() : std::string(kPythonSpaces);
  spend_on_search(text, own);
  if (right) text.erase(text.find_last_not_of(own) + 1);
  if (left) text.erase(0, text.find_first_not_of(own));
  return text;
}

// The first letter of the text, or of each word, or every letter, becomes a capital.
std::string capitals(const std::string& name, const std::string& text) {
  std::string result = lower_case(text);
  for (size_t i = 0; i < text.size() && name != "lower"; ++i) {
    if (i == 0 || name == "upper" ||
        (name == "title" && std::isalpha(static_cast<uint8_t>(text[i - 1])) == 0))
      result[i] = static_cast<char>(std::toupper(static_cast<uint8_t>(text[i])));
  }
  return result;
}

List parts_of(const std::string& text, const Value& separator, const Value& most) {
  List parts;
  if (separator.as<std::string>() == nullptr) {
    for (const std::string_view word : split(text, kPythonSpaces)) {
      if (!word.empty()) parts.push_back({std::string(word)});
    }
    return parts;
  }
  if (separator.string().empty()) fail("it splits at an empty string");
  spend_on_search(text, separator.string());
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + separator.string().size()) {
    end = most.is_defined() && most.integer() == std::ssize(parts) ? std::string::npos
                                                                   : text.find(separator.string(), start);
    spend(16);
    parts.push_back({text.substr(start, end - start)});
  }
  return parts;
}

Value glued(const List& items, const Value& glue) {
  std::string text;
  for (const Value& item : items) text += (&item == items.data() ? "" : glue.text()) + item.text();
  return {text};
}

// selectattr(attribute, test, ...), reject(test, ...) and so on.
Value selected(const std::string& name, const Value& value, Arguments arguments) {
  const auto take = [&] {
    Value first = arguments.get(0);
    if (!arguments.in_order.empty()) arguments.in_order.erase(arguments.in_order.begin());
    return first;
  };
  const Value attribute = name.ends_with("attr") ? take() : Value();
  const Value test = take();
  List items = value.items();
  std::erase_if(items, [&](const Value& item) {
    const Value subject = attribute.is_defined() ? subscript(item, attribute) : item;
    return (test.is_defined() ? apply_test(test.string(), subject, arguments) : subject.is_true()) !=
           name.starts_with("select");
  });
  return make_list(std::move(items));
}

}  // namespace

Value call_method(const std::string& name, const Value& value, const Arguments& arguments) {
  const Value first = arguments.get(0);
  if (value.as<MapPtr>() != nullptr) {
    if (name == "get") {
      const Value found = subscript(value, first);
      return found.is_defined() ? found : arguments.in_order.size() > 1 ? arguments.get(1) : Value{None()};
    }
    if (name == "keys" || name == "values" || name == "items") {
      return make_list(mapped<Value>(value.items(), [&](const Value& key) {
        return name == "keys"     ? key
               : name == "values" ? subscript(value, key)
                                  : make_list({key, subscript(value, key)});
      }));
    }
  } else if (value.as<std::string>() != nullptr) {
    const std::string text = value.text();
    if (name == "strip" || name == "lstrip" || name == "rstrip")
      return {stripped(text, first, name[0] != 'r', name[0] != 'l')};
    if (name == "lower" || name == "upper" || name == "title" || name == "capitalize")
      return {capitals(name, text)};
    if (name == "split") return make_list(parts_of(text, first, arguments.get(1, "maxsplit")));
    if (name == "replace") return glued(parts_of(text, {first.string()}, arguments.get(2)), arguments.get(1));
    if (name == "join") return glued(first.items(), value);
    if (name == "startswith" || name == "endswith") {
      return {std::ranges::any_of(
          first.as<std::string>() != nullptr ? List{first} : first.items(), [&](const Value& end) {
            return name[0] == 's' ? text.starts_with(end.string()) : text.ends_with(end.string());
          })};
    }
  }
  fail("it calls the method {}, which is not supported", quote(name));
}

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) { return contains(names, name); };
  if (is_one_of({"trim", "lower", "upper", "title", "capitalize", "replace"}))
    return call_method(name == "trim" ? "strip" : name, {value.text()}, arguments);
  if (is_one_of({"length", "count"})) return {std::ssize(value.items())};
  if (is_one_of({"string", "safe"})) return {value.text()};
  if (is_one_of({"default", "d"}))
    return (arguments.get(1, "boolean").is_true() ? value.is_true() : value.is_defined())
               ? value
               : arguments.get(0, "default_value");
  if (is_one_of({"first", "last"}))
    return subscript(make_list(value.items()), {int64_t{name == "first" ? 0 : -1}});
  if (is_one_of({"select", "reject", "selectattr", "rejectattr"})) return selected(name, value, arguments);
  if (name == "list") return make_list(value.items());
  if (name == "reverse") return slice(value, {}, {}, {int64_t{-1}});
  if (name == "items") return call_method(name, value, {});
  if (name == "int") return {value.integer()};
  if (name == "join" && arguments.by_name.empty()) return glued(value.items(), arguments.get(0));
  if (name == "tojson" && value.as<std::string>() != nullptr)
    return make_string(value::print_json(json::string(value.string()), value::JsonStyle::Compact));
  if (name == "map" && arguments.by_name.contains("attribute"))
    return make_list(mapped<Value>(value.items(), [&](const Value& item) {
      return subscript(item, arguments.by_name.at("attribute"));
    }));
  fail("it uses the filter {} in a way that is not supported", quote(name));
}

bool apply_test(const std::string& name, const Value& value, const Arguments& arguments) {
  const bool is_string = value.as<std::string>() != nullptr;
  const bool is_map = value.as<MapPtr>() != nullptr;
  if (name == "defined" || name == "undefined") return value.is_defined() == (name == "defined");
  if (name == "none") return value.as<None>() != nullptr;
  if (name == "string") return is_string;
  if (name == "mapping") return is_map;
  if (name == "iterable" || name == "sequence")
    return is_string || is_map || value.as<std::shared_ptr<const List>>() != nullptr || !value.is_defined();
  if (name == "boolean") return value.as<bool>() != nullptr;
  if (name == "integer" || name == "number")
    return value.as<int64_t>() != nullptr || (name == "number" && value.as<bool>() != nullptr);
  if (name == "true" || name == "false")
    return value.as<bool>() != nullptr && value.is_true() == (name == "true");
  if (name == "even" || name == "odd") return (value.integer() % 2 == 0) == (name == "even");
  if (name == "equalto" || name == "eq") return equal(value, arguments.get(0));
  if (name == "==" || name == "!=" || name == "ne" || name == "in")
    return operate(name == "ne" ? "!=" : name, value, arguments.get(0)).is_true();
  fail("it uses the test {}, which is not supported", quote(name));
}

Map global_functions() {
  const auto range = [](const Arguments& given) {
    const bool has_start = given.in_order.size() > 1;
    const int64_t end = given.get(has_start ? 1 : 0).integer();
    const int64_t step = given.in_order.size() > 2 ? given.get(2).integer() : 1;
    List numbers;
    for (int64_t i = has_start ? given.get(0).integer() : 0; step > 0 ? i < end : i > end;
         i = operate("+", {i}, {step}).integer()) {
      spend(16);
      numbers.push_back({i});
    }
    return make_list(std::move(numbers));
  };
  const auto members = [](const Arguments& given) { return make_map(given.by_name); };
  const auto space = [](const Arguments& given) { return Value{make_map(given.by_name).held, 0, true}; };
  const auto raise = [](const Arguments& given) -> Value {
    fail("it raises {}", quote(given.get(0).text()));
  };
  return {{"range", make_callable(range)},
          {"namespace", make_callable(space)},
          {"dict", make_callable(members)},
          {"raise_exception", make_callable(raise)}};
}

}  // namespace mlpk::chat
