// Keeps one of each set of internal functions that differ only in names.
#include <algorithm>

#include "packager/ir/forest.h"
#include "packager/ir/quantized.h"
#include "packager/passes/passes.h"
#include "packager/passes/rebuild.h"

namespace mlpk::passes {
namespace {

// Three operations hold their tables by pointer, and compare only those.
bool same_op(const ir::Node& a, const ir::Node& b) {
  if (a.op.index() != b.op.index()) return false;
  if (const auto* op = a.as<ir::QuantizedConv>()) return *op->filter == *b.as<ir::QuantizedConv>()->filter;
  if (const auto* op = a.as<ir::QuantizedAdd>()) return *op->sum == *b.as<ir::QuantizedAdd>()->sum;
  if (const auto* op = a.as<ir::TreeEnsemble>()) return *op->forest == *b.as<ir::TreeEnsemble>()->forest;
  return a.op == b.op;
}

class Comparison {
 public:
  bool same(const ir::Region& a, const ir::Region& b) {
    const auto same_node = [&](const ir::Node* x, const ir::Node* y) { return same(*x, *y); };
    return std::ranges::equal(a.parameters, b.parameters, same_node, &ir::Value::node, &ir::Value::node) &&
           std::ranges::equal(a.nodes, b.nodes, same_node) && same(a.results, b.results);
  }

 private:
  bool same(const ir::Node& a, const ir::Node& b) {
    twins_[&a] = &b;
    return a.types == b.types && same(a.inputs, b.inputs) && same_op(a, b) &&
           std::ranges::equal(a.regions, b.regions, [&](const auto& x, const auto& y) { return same(x, y); });
  }

  bool same(const ir::Values& a, const ir::Values& b) const {
    return std::ranges::equal(
        a, b, [&](ir::Value x, ir::Value y) { return twins_.at(x.node) == y.node && x.index == y.index; });
  }

  std::map<const ir::Node*, const ir::Node*> twins_;
};

bool same(const ir::Graph& a, const ir::Graph& b) {
  const auto same_range = [](const ir::Symbol& x, const ir::Symbol& y) {
    return x.min == y.min && x.max == y.max;
  };
  return a.signature.free_symbols == b.signature.free_symbols &&
         std::ranges::equal(a.signature.symbols, b.signature.symbols, same_range) &&
         Comparison().same(a.body, b.body);
}

}  // namespace

ir::Module merge(const ir::Module& module, const Options& /*options*/) {
  std::vector<ir::FunctionPtr> kept;
  return rebuild(module, [&](const ir::FunctionPtr& function) {
    if (function->convention != ir::Convention::Internal) return function;
    for (const ir::FunctionPtr& other : kept) {
      if (same(*other->graph, *function->graph)) return other;
    }
    return kept.emplace_back(function);
  });
}

}  // namespace mlpk::passes
