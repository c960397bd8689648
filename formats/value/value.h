// What the generated C++ types rest on. For each object T of the schema, its namespace has
//
//   bool operator==(const T&, const T&);
//   value::Node to_node(const T&);                 // see json.h and yaml.h for text
//   void from_node(const value::Cursor&, T&);
//
// and T::visit_fields(object, visit) calls visit(value::Field, member) for each field, inherited ones first.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "formats/value/node.h"

namespace mlpk::value {

struct Field {
  std::string_view name;
  bool required = false;
};

// An object's place in its hierarchy. Indices are given in preorder, so the descendants of a type are the
// `child_slots` indices after its own. They change with the schema and are never stored; files hold the key.
struct TypeInfo {
  std::string_view key;
  uint32_t index = 0;
  uint32_t child_slots = 0;

  constexpr bool covers(uint32_t other) const { return other - index <= child_slots; }
};

template <class T>
concept Object = std::same_as<decltype(T::kType), const TypeInfo>;

// A Base or any of its descendants, held by value. It is how a field of a tagged hierarchy is stored.
template <class Base>
class Any {
 public:
  Any() : Any(Base{}) {}

  template <std::derived_from<Base> T>
  Any(T object)  // NOLINT(google-explicit-constructor): a descendant is a Base
      : box_(std::make_unique<Holder<T>>(std::move(object))), key_(T::kType.key), index_(T::kType.index) {}

  Any(const Any& other) : box_(other.box_->clone()), key_(other.key_), index_(other.index_) {}
  Any(Any&&) noexcept = default;
  Any& operator=(const Any& other) {
    if (this != &other) *this = Any(other);
    return *this;
  }
  Any& operator=(Any&&) noexcept = default;
  ~Any() = default;

  // An object of a type from a newer schema. It has Base's fields and keeps its own key.
  static Any foreign(std::string key) {
    Any result;
    result.key_ = std::move(key);
    return result;
  }

  const std::string& key() const { return key_; }

  template <std::derived_from<Base> T>
  bool is() const {
    return T::kType.covers(index_);
  }

  template <std::derived_from<Base> T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(&box_->get()) : nullptr;
  }

  Base& operator*() { return box_->get(); }
  const Base& operator*() const { return box_->get(); }
  Base* operator->() { return &box_->get(); }
  const Base* operator->() const { return &box_->get(); }

  // These reach the methods of the object's own type.
  bool operator==(const Any& other) const {
    return index_ == other.index_ && key_ == other.key_ && box_->equals(*other);
  }
  Node write() const { return box_->write(); }
  void read(const Cursor& at) { box_->read(at); }

 private:
  struct Box {
    virtual ~Box() = default;
    virtual std::unique_ptr<Box> clone() const = 0;
    virtual Base& get() = 0;
    virtual bool equals(const Base& same_type) const = 0;
    virtual Node write() const = 0;
    virtual void read(const Cursor& at) = 0;
  };

  template <class T>
  struct Holder final : Box {
    explicit Holder(T from) : object(std::move(from)) {}
    std::unique_ptr<Box> clone() const override { return std::make_unique<Holder>(object); }
    Base& get() override { return object; }
    bool equals(const Base& same_type) const override { return object == static_cast<const T&>(same_type); }
    Node write() const override { return to_node(object); }
    void read(const Cursor& at) override { from_node(at, object); }

    T object;
  };

  std::unique_ptr<Box> box_;
  std::string key_;
  uint32_t index_;
};

// An enum's value as files spell it, and back.
template <class Enum>
constexpr std::string_view key_of(Enum value) {
  for (const auto& [candidate, key] : enum_keys(Enum{})) {
    if (candidate == value) return key;
  }
  return {};
}

template <class Enum>
constexpr std::optional<Enum> from_key(std::string_view key) {
  for (const auto& [value, candidate] : enum_keys(Enum{})) {
    if (candidate == key) return value;
  }
  return std::nullopt;
}

}  // namespace mlpk::value
