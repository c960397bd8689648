#include "packager/passes/copier.h"

#include "formats/base/lists.h"

namespace mlpk::passes {

ir::Value Copier::at(ir::Value old) const {
  const ir::Values& results = values_[old.node->id];
  return old.index < std::ssize(results) ? results[old.index] : ir::Value();
}

ir::Values Copier::at(const ir::Values& old) const {
  return mapped<ir::Value>(old, [&](const ir::Value value) { return at(value); });
}

void Copier::set(ir::Value old, ir::Value value) {
  values_[old.node->id].resize(old.node->types.size());
  values_[old.node->id][old.index] = value;
}

ir::Type Copier::sized(ir::Type type) const {
  for (ir::Dim& dim : resize ? std::span(type.shape) : std::span<ir::Dim>()) dim = resize(dim);
  return type;
}

ir::Values Copier::copy(const ir::Region& region, const ir::Values& parameters) {
  for (size_t i = 0; i < parameters.size(); ++i) set(region.parameters[i], parameters[i]);
  const auto follow_all = [&](const ir::Values& olds) {
    for (const ir::Value old : olds) {
      if (at(old)) set(old, follow(old, at(old)));
    }
  };
  if (follow) follow_all(region.parameters);
  for (const ir::Node* node : region.nodes) {
    copy(*node);
    if (follow) follow_all(results(*node));
  }
  return at(region.results);
}

ir::Values Copier::copy(const ir::Node& node) {
  b_.set_origin(node.origin);
  if (std::optional<ir::Values> values = replace ? replace(node) : std::nullopt)
    return values_[node.id] = std::move(*values);
  std::vector<ir::Region> regions;
  for (const ir::Region& region : node.regions) {
    const auto types = mapped<ir::Type>(region.parameters, [&](ir::Value one) { return sized(one.type()); });
    regions.push_back(
        b_.region(types, [&](const ir::Values& parameters) { return copy(region, parameters); }));
  }
  b_.set_origin(node.origin);
  if (const auto* require = node.as<ir::Require>()) {
    const ir::Shape sizes = sized({.shape = {require->first, require->second}}).shape;
    b_.require({sizes[0], sizes[1], require->exact, require->what});
    return {};
  }
  ir::Op op = node.op;
  for (ir::Dim& dim : resize ? sizes_in(op) : std::span<ir::Dim>()) dim = resize(dim);
  const auto types = mapped<ir::Type>(node.types, [&](const ir::Type& type) { return sized(type); });
  return values_[node.id] = results(b_.add(std::move(op), at(node.inputs), types, std::move(regions)));
}

}  // namespace mlpk::passes
