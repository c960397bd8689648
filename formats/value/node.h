// A document tree: what JSON and YAML text is parsed into and printed from. Generated types convert to and
// from it, so they depend on neither parser.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk::value {

// Documents that nest deeper are refused.
inline constexpr int kMaxDepth = 64;

struct Node {
  enum class Kind : uint8_t { Null, Bool, Int, Float, String, Array, Object };

  Kind kind = Kind::Null;
  bool plain = false;  // an unquoted YAML scalar, whose `text` may be read as a string whatever its kind
  int line = 0;        // from 1; 0 where the parser gives no position
  int column = 0;
  int64_t integer = 0;  // also a Bool
  double real = 0;
  std::string text;         // also the digits of a Float from JSON that only a uint64_t holds exactly
  std::string key;          // of a member of an object
  std::vector<Node> items;  // an array's elements, or an object's members in order

  const Node* find(std::string_view name) const;
  void add(std::string_view name, Node member);
};

// What a reader does with a field or a type key that it does not know. What programs wrote may be newer than
// the reader; what people wrote is more likely mistyped.
enum class Unknown : uint8_t { Ignore, Refuse };

// A node that is being read, with what a message needs in order to say where it is.
// It refers to the node and to the cursor that it came from, which must outlive it.
class Cursor {
 public:
  Cursor(const Node& root, std::string_view source, Unknown unknown)
      : node_(&root), source_(source), unknown_(unknown) {}

  const Node& operator*() const { return *node_; }
  const Node* operator->() const { return node_; }
  Unknown unknown() const { return unknown_; }
  std::string_view source() const { return source_; }

  Cursor child(const Node& item) const;        // `item` is one of this node's
  Cursor member(std::string_view name) const;  // fails if there is none
  bool holds(Node::Kind kind) const;           // an Int is also a Float, and a plain scalar a String
  const Node& expect(Node::Kind kind) const;

  // Throws Error: "mlpack.yaml:3:5: message", or "manifest.json: files[2].size: message".
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;
  [[noreturn]] void fail_unknown(std::string_view what, std::string_view found,
                                 std::span<const std::string_view> known) const;

  // Under Unknown::Refuse, fails for the first member that is not one of `known`.
  void check_members(std::span<const std::string_view> known) const;

 private:
  std::string path() const;

  const Node* node_;
  const Cursor* parent_ = nullptr;
  std::string_view source_;
  Unknown unknown_;
};

std::string_view describe(Node::Kind kind);  // "an integer"

// The first member whose key an earlier one has, or null.
const Node* find_duplicate(const Node& object);

}  // namespace mlpk::value
