#include "packager/ir/graph.h"

#include <set>

#include "formats/base/error.h"
#include "packager/ir/function.h"

namespace mlpk::ir {

const Dim& Value::dim(int axis) const {
  if (axis < -rank() || axis >= rank())
    fail("{} has too few axes: it needs an axis {}", to_string(type()), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

std::strong_ordering Value::operator<=>(const Value& other) const {
  const auto key = [](const Value& x) { return std::tuple(x ? x.node->id : -1, x.index, x.node); };
  return key(*this) <=> key(other);
}

void walk(const Region& region, const std::function<void(const Node&)>& visit) {
  for (const Node* node : region.nodes) {
    visit(*node);
    for (const Region& inner : node->regions) walk(inner, visit);
  }
}

Values dependencies(const Node& node) {
  Values values = node.inputs;
  std::set<Value> captured;
  for (const Region& region : node.regions) {
    std::set<const Node*> inside(region.nodes.begin(), region.nodes.end());
    for (const Value parameter : region.parameters) inside.insert(parameter.node);
    const auto use = [&](const Values& used) {
      for (const Value value : used) {
        if (!inside.contains(value.node)) captured.insert(value);
      }
    };
    for (const Node* inner : region.nodes) use(dependencies(*inner));
    use(region.results);
  }
  values.insert(values.end(), captured.begin(), captured.end());
  return values;
}

Values results(const Node& node) {
  Values values(node.types.size());
  for (int index = 0; index < std::ssize(values); ++index) values[index] = node.result(index);
  return values;
}

void Users::add(const Region& region) {
  for (const Node* node : region.nodes) {
    for (const Value input : node->inputs) users_[input].push_back(node);
    for (const Region& inner : node->regions) add(inner);
  }
  for (const Value result : region.results) users_[result].push_back(nullptr);
}

std::span<const Node* const> Users::of(Value value) const {
  const auto found = users_.find(value);
  return found == users_.end() ? std::span<const Node* const>() : found->second;
}

bool is(Value value, Fn fn) { return value.is<Elementwise>() && value.as<Elementwise>()->fn == fn; }

bool has_effect(const Node& node) {
  if (const auto* call = node.as<Call>()) return call->callee->is_opaque || !call->binds.empty();
  return node.is<Require, Bind>();
}

Value behind_views(Value value) {
  while (is_view(*value.node)) value = value.input(0);
  return value;
}

bool runs_to_capacity(const Node& node) {
  const auto* loop = node.as<Loop>();
  if (loop == nullptr || uniform_constant(node.inputs[1]) != 1.0 ||
      uniform_constant(node.regions[0].results[0]) != 1.0)
    return false;
  const Value trips = behind_views(node.inputs[0]);
  const auto* sizes = trips.as<Sizes>();
  return sizes != nullptr ? sizes->values == std::vector{loop->capacity}
                          : loop->capacity.is_constant() && uniform_constant(trips) == loop->capacity.upper();
}

std::optional<double> uniform_constant(Value value) {
  while (value.is<Reshape, Broadcast>()) value = value.input(0);
  const auto* constant = value.as<Constant>();
  if (constant == nullptr || constant->value.size() != 1) return std::nullopt;
  return constant->value.as_double(0);
}

}  // namespace mlpk::ir
