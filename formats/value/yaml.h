// YAML text for the generated types. This is the library mlpk_yaml, so that only its users link yaml-cpp.
#pragma once

#include <string>
#include <string_view>

#include "formats/value/value.h"

namespace mlpk::value {

// A document may have this many values once its aliases are expanded.
inline constexpr size_t kMaxYamlNodes = 200'000;

// Every node gets a line and a column; a member of a map gets those of its key. Fails, naming `source` and
// the line, on bad syntax, a repeated key, a second document, or a document beyond the limits.
Node parse_yaml(std::string_view text, std::string_view source);

// People write YAML, so a key that T does not have is an error, with a suggestion.
template <Object T>
T from_yaml(std::string_view text, std::string_view source) {
  const Node root = parse_yaml(text, source);
  T object;
  from_node(Cursor(root, source, Unknown::Refuse), object);
  return object;
}

}  // namespace mlpk::value
