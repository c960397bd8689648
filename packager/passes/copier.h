// Copies nodes from one graph into another, perhaps at other sizes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "packager/ir/builder.h"

namespace mlpk::passes {

// The IR's names, which every pass uses.
using ir::Builder;
using ir::Fn;
using ir::Value;
using ir::Values;

class Copier {
 public:
  Copier(const ir::Graph& from, ir::Builder& to) : b_(to), values_(from.storage.size()) {}

  // If set, gives each size's replacement.
  std::function<ir::Dim(const ir::Dim&)> resize;
  // If set, is asked first for each node that is copied, in regions too. It may give the node's results.
  std::function<std::optional<ir::Values>(const ir::Node&)> replace;
  // If set, is given each old value and its copy, parameters too. It gives the one that later nodes get.
  std::function<ir::Value(ir::Value old, ir::Value value)> follow;

  ir::Value at(ir::Value old) const;  // absent if it has not been copied
  ir::Values at(const ir::Values& old) const;
  void set(ir::Value old, ir::Value value);

  ir::Values copy(const ir::Node& node);
  // Into the builder's open region. Gives the results.
  ir::Values copy(const ir::Region& region, const ir::Values& parameters);

  ir::Type sized(ir::Type type) const;

 private:
  ir::Builder& b_;
  std::vector<ir::Values> values_;  // by old node
};

}  // namespace mlpk::passes
