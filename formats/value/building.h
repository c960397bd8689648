// Short ways to put JSON together.
#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "formats/value/node.h"

namespace mlpk::json {

using value::Node;

inline Node boolean(bool value) { return {.kind = Node::Kind::Bool, .integer = value ? 1 : 0}; }
inline Node integer(int64_t number) { return {.kind = Node::Kind::Int, .integer = number}; }
inline Node string(std::string text) { return {.kind = Node::Kind::String, .text = std::move(text)}; }
inline Node array(std::vector<Node> items = {}) {
  return {.kind = Node::Kind::Array, .items = std::move(items)};
}

// Null for an infinity or NaN, which JSON cannot hold.
inline Node real(double number) {
  return std::isfinite(number) ? Node{.kind = Node::Kind::Float, .real = number} : Node{};
}

inline Node object(std::initializer_list<std::pair<std::string_view, Node>> members) {
  Node node{.kind = Node::Kind::Object};
  for (const auto& [key, member] : members) node.add(key, member);
  return node;
}

}  // namespace mlpk::json
