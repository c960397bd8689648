// The default methods of generated types, written once over the field visitor. Generated sources call the
// two `_fields` functions, and so may a hand-written method.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "formats/value/value.h"

namespace mlpk::value {

// How a field of type T is written and read. `kKind` is the kind of node that stands for it.
template <class T>
struct Convert;

template <class T>
Node write(const T& value) {
  return Convert<T>::write(value);
}

template <class T>
void read(const Cursor& at, T& value) {
  Convert<T>::read(at, value);
}

template <>
struct Convert<bool> {
  static constexpr auto kKind = Node::Kind::Bool;
  static Node write(bool value) { return {.kind = kKind, .integer = value ? 1 : 0}; }
  static void read(const Cursor& at, bool& value) { value = at.expect(kKind).integer != 0; }
};

template <>
struct Convert<int64_t> {
  static constexpr auto kKind = Node::Kind::Int;
  static Node write(int64_t value) { return {.kind = kKind, .integer = value}; }
  static void read(const Cursor& at, int64_t& value) { value = at.expect(kKind).integer; }
};

template <>
struct Convert<double> {
  static constexpr auto kKind = Node::Kind::Float;
  static Node write(double value) { return {.kind = kKind, .real = value}; }
  static void read(const Cursor& at, double& value) {
    value = at.expect(kKind).kind == kKind ? at->real : static_cast<double>(at->integer);
  }
};

template <>
struct Convert<std::string> {
  static constexpr auto kKind = Node::Kind::String;
  static Node write(const std::string& value) { return {.kind = kKind, .text = value}; }
  static void read(const Cursor& at, std::string& value) { value = at.expect(kKind).text; }
};

template <class T>
  requires std::is_enum_v<T>
struct Convert<T> {
  static constexpr auto kKind = Node::Kind::String;
  static Node write(T value) { return {.kind = kKind, .text = std::string(key_of(value))}; }
  static void read(const Cursor& at, T& value) {
    const std::optional<T> found = from_key<T>(at.expect(kKind).text);
    if (!found) {
      std::vector<std::string_view> known;
      for (const auto& entry : enum_keys(value)) known.push_back(entry.second);
      at.fail_unknown("value", at->text, known);
    }
    value = *found;
  }
};

template <Object T>
struct Convert<T> {
  static constexpr auto kKind = Node::Kind::Object;
  static Node write(const T& value) { return to_node(value); }
  static void read(const Cursor& at, T& value) { from_node(at, value); }
};

template <class Base>
struct Convert<Any<Base>> {
  static constexpr auto kKind = Node::Kind::Object;
  static Node write(const Any<Base>& value) {
    Node node = value.write();
    for (Node& member : node.items) {
      if (member.key == Base::kTag) member.text = value.key();
    }
    return node;
  }
  static void read(const Cursor& at, Any<Base>& value) {
    const Cursor tag = at.member(Base::kTag);
    const std::string& key = tag.expect(Node::Kind::String).text;
    static const std::vector<Any<Base>> kPrototypes = Base::prototypes();
    std::vector<std::string_view> known;
    for (const Any<Base>& prototype : kPrototypes) known.push_back(prototype.key());
    const auto found = std::find(known.begin(), known.end(), key);
    if (found == known.end() && at.unknown() == Unknown::Refuse) tag.fail_unknown(Base::kTag, key, known);
    value = found == known.end() ? Any<Base>::foreign(key) : kPrototypes[found - known.begin()];
    value.read(at);
  }
};

template <class T>
struct Convert<std::optional<T>> {
  static Node write(const std::optional<T>& value) { return value ? value::write(*value) : Node{}; }
  static void read(const Cursor& at, std::optional<T>& value) {
    value.reset();
    if (at->kind != Node::Kind::Null) value::read(at, value.emplace());
  }
};

template <class T>
struct Convert<std::vector<T>> {
  static constexpr auto kKind = Node::Kind::Array;
  static Node write(const std::vector<T>& values) {
    Node node{.kind = kKind};
    for (const auto& element : values) node.items.push_back(value::write<T>(element));
    return node;
  }
  static void read(const Cursor& at, std::vector<T>& values) {
    values.clear();
    for (const Node& item : at.expect(kKind).items) {
      T element{};
      value::read(at.child(item), element);
      values.push_back(std::move(element));
    }
  }
};

template <class T>
struct Convert<std::map<std::string, T>> {
  static constexpr auto kKind = Node::Kind::Object;
  static Node write(const std::map<std::string, T>& values) {
    Node node{.kind = kKind};
    for (const auto& entry : values) node.add(entry.first, value::write(entry.second));
    return node;
  }
  static void read(const Cursor& at, std::map<std::string, T>& values) {
    values.clear();
    for (const Node& item : at.expect(kKind).items) value::read(at.child(item), values[item.key]);
  }
};

// The schema makes sure that no two alternatives have the same kind of node.
template <class... Ts>
struct Convert<std::variant<Ts...>> {
  using Variant = std::variant<Ts...>;

  static Node write(const Variant& value) {
    return std::visit([](const auto& held) { return value::write(held); }, value);
  }
  static void read(const Cursor& at, Variant& value) {
    const auto read_if = [&]<class T>(std::type_identity<T>, bool matches) {
      if (matches) value::read(at, value.template emplace<T>());
      return matches;
    };
    if ((read_if(std::type_identity<Ts>(), at->kind == Convert<Ts>::kKind) || ...)) return;
    if ((read_if(std::type_identity<Ts>(), at.holds(Convert<Ts>::kKind)) || ...)) return;
    std::string expected;
    ((expected += (expected.empty() ? "" : " or ") + std::string(describe(Convert<Ts>::kKind))), ...);
    at.fail_expecting(expected);
  }
};

// An absent optional field is left out. The tag, if there is one, comes first.
template <Object T>
Node write_fields(const T& object) {
  Node node{.kind = Node::Kind::Object};
  if constexpr (requires { T::kTag; }) node.add(T::kTag, write(std::string(T::kType.key)));
  T::visit_fields(object, [&](Field field, const auto& member) {
    Node written = write(member);
    if (written.kind != Node::Kind::Null) node.add(field.name, std::move(written));
  });
  return node;
}

// A field that is absent and not required keeps its value.
template <Object T>
void read_fields(const Cursor& at, T& object) {
  std::vector<std::string_view> known;
  if constexpr (requires { T::kTag; }) known.push_back(T::kTag);
  T::visit_fields(object, [&](Field field, const auto&) { known.push_back(field.name); });
  at.check_members(known);
  T::visit_fields(object, [&](Field field, auto& member) {
    if (field.required || at->find(field.name) != nullptr) read(at.member(field.name), member);
  });
}

}  // namespace mlpk::value
