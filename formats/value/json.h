// JSON text for the generated types.
#pragma once

#include <string>
#include <string_view>

#include "formats/value/value.h"

namespace mlpk::value {

// Fails, naming `source`, on bad syntax, a repeated key, or nesting beyond kMaxDepth.
Node parse_json(std::string_view text, std::string_view source);

enum class JsonStyle : uint8_t { Indented, Compact };  // only Indented ends in a newline

// Equal trees give equal bytes. Bytes of a string that are not UTF-8 are escaped, as in \xff.
std::string print_json(const Node& node, JsonStyle style = JsonStyle::Indented);

template <Object T>
std::string to_json(const T& object, JsonStyle style = JsonStyle::Indented) {
  return print_json(to_node(object), style);
}

// Fields that T does not have are ignored.
template <Object T>
T from_json(std::string_view text, std::string_view source) {
  const Node root = parse_json(text, source);
  T object;
  from_node(Cursor(root, source, Unknown::Ignore), object);
  return object;
}

}  // namespace mlpk::value
