// A function as a graph of primitives. Nodes never change: a pass builds a new graph from an old one.
#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "packager/ir/op.h"
#include "packager/ir/signature.h"

namespace mlpk::ir {

struct Node;

// One result of a node, valid while its graph lives. A default Value is "absent".
struct Value {
  const Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  const Dim& dim(int axis) const;  // a negative axis counts from the end

  // The operation that gives this value, if it is a T.
  template <class T>
  const T* as() const;
  template <class... Ts>
  bool is() const;                  // any of them
  Value input(int position) const;  // of its node

  bool operator==(const Value&) const = default;
  // Within a graph by creation, so maps are deterministic. Between graphs, nothing may depend on it.
  std::strong_ordering operator<=>(const Value& other) const;
};

using Values = std::vector<Value>;

struct Region {
  Values parameters;
  std::vector<const Node*> nodes;  // in an order in which they can run; without the parameters
  Values results;
};

struct Node {
  int id = 0;  // dense within the graph
  Op op;
  Values inputs;
  std::vector<Type> types;
  std::vector<Region> regions;
  std::string origin;  // the name of the model's node that this came from

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class... Ts>
  bool is() const {
    return (std::holds_alternative<Ts>(op) || ...);
  }
  Value result(int index = 0) const { return {this, index}; }
};

// The body's parameters and results match the signature's inputs and outputs.
struct Graph {
  Signature signature;
  Region body;
  std::vector<std::unique_ptr<const Node>> storage;  // by id
};

// Calls `visit` on each node in order, and after a node on those of its regions.
void walk(const Region& region, const std::function<void(const Node&)>& visit);

// A node's inputs, then the outer values that its regions use, each of those once.
Values dependencies(const Node& node);

Values results(const Node& node);

// The nodes that read each value, once for each time. Null stands for a region that has it as a result.
class Users {
 public:
  Users() = default;
  explicit Users(const Graph& graph) { add(graph.body); }
  void add(const Region& region);

  std::span<const Node* const> of(Value value) const;
  const Node* only(Value value) const { return of(value).size() == 1 ? of(value)[0] : nullptr; }

 private:
  std::map<Value, std::vector<const Node*>> users_;
};

// Whether the value is this elementwise function of something.
bool is(Value value, Fn fn);

// Whether the node must run even if nothing uses its results.
bool has_effect(const Node& node);

// Whether the node is a Loop that always makes as many trips as its capacity, as Builder::repeat gives.
bool runs_to_capacity(const Node& node);

// The value, if every element is this one constant.
std::optional<double> uniform_constant(Value value);

// Reshape, Transpose, Broadcast and Slice only rearrange.
inline bool is_view(const Node& node) { return node.is<Reshape, Transpose, Broadcast, Slice>(); }
Value behind_views(Value value);

// Whether each element of the result is a function of the same element of the first operand, and of the
// others as they broadcast.
inline bool is_pointwise(const Node& node) {
  return node.is<Elementwise, Cast, Bitcast, Quantize, Dequantize, Lookup>();
}

inline const Type& Value::type() const { return node->types[index]; }
inline Value Value::input(int position) const { return node->inputs[position]; }

template <class T>
const T* Value::as() const {
  return node->as<T>();
}

template <class... Ts>
bool Value::is() const {
  return node->is<Ts...>();
}

}  // namespace mlpk::ir
