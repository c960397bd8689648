// On a small processor, moves what treats a loop's steps one by one into the loop.
//
//   products = matmul(x, w)                            loop:
//   h = loop: cell(products[trip])             ->        y[trip] = matmul(cell(matmul(x[trip], w)), v)
//   y = matmul(h, v)
//
// One product of all steps is faster, but it needs memory for all of them.
#include <algorithm>

#include "packager/ir/rows.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

using ir::Node;

constexpr int64_t kLargeBytes = 16 << 10;
constexpr int kMostMoved = 32;

int64_t bytes_of(Value value) { return value.type().most_bytes(); }

// A node that keeps the steps of one operand apart, and has no other that is as large.
struct Link {
  const Node* node = nullptr;
  size_t operand = 0;
  int from = 0;  // the axis of the steps in that
  int to = 0;    // and in the result
};

std::optional<Link> link_of(const Node& node, size_t operand, int axis) {
  const Value x = node.inputs[operand];
  if (node.types.size() != 1 || !node.regions.empty() || node.is<ir::Call>()) return std::nullopt;
  const std::optional<ir::RowAxes> axes = follow_rows(node, {{x, axis}}, x.dim(axis));
  const std::optional<int> to = axes ? axes->front() : std::nullopt;
  if (!to || node.result().dim(*to) != x.dim(axis)) return std::nullopt;
  return Link{&node, operand, axis, *to};
}

class Stepper {
 public:
  explicit Stepper(const ir::Graph& graph) : users_(graph) {
    for (const Node* node : graph.body.nodes) {
      if (!runs_to_capacity(*node)) continue;
      for (const Node* inner : node->regions[0].nodes) find_before(*inner, *node);
    }
    for (const Node* node : graph.body.nodes) {
      if (!runs_to_capacity(*node)) continue;
      for (size_t i = node->regions[0].parameters.size(); i < node->types.size(); ++i)
        find_after(node->result(static_cast<int>(i)));
    }
  }

  std::optional<Values> operator()(ir::Builder& b, Copier& copier, const Node& node) {
    if (moved_.contains(&node)) return Values{copier.at(node.result())};
    if (const auto chain = before_.find(&node); chain != before_.end())
      return Values{take(b, copier, node, chain->second)};
    const auto chains = after_.find(&node);
    return chains != after_.end() ? std::optional(loop(b, copier, node, chains->second)) : std::nullopt;
  }

 private:
  using Chain = std::vector<Link>;  // in the order of the graph

  // Back from a step's row to the smallest value that it can be made from.
  void find_before(const Node& gather, const Node& loop) {
    const auto* op = gather.as<ir::Gather>();
    if (op == nullptr || gather.inputs.size() != 2 || gather.inputs[1].type().size() != 1) return;
    Value x = gather.inputs[0];
    int axis = static_cast<int>(std::ranges::find(op->follows, ir::kIndexed) - op->follows.begin());
    int64_t least = bytes_of(x);
    if (least < kLargeBytes || contains(loop.regions[0].nodes, x.node)) return;
    for (Chain chain;
         std::ssize(chain) < kMostMoved && users_.only(x) != nullptr && !x.node->inputs.empty();) {
      const size_t operand =
          std::ranges::max_element(x.node->inputs, {},
                                   [](Value one) { return one.is<ir::Constant>() ? 0 : bytes_of(one); }) -
          x.node->inputs.begin();
      std::optional<Link> link;
      for (int from = 0; from < x.input(static_cast<int>(operand)).rank() && (!link || link->to != axis);
           ++from)
        link =
            x.node->inputs[operand].dim(from) == x.dim(axis) ? link_of(*x.node, operand, from) : std::nullopt;
      if (!link || link->to != axis) return;
      chain.insert(chain.begin(), *link);
      x = x.node->inputs[operand];
      axis = link->from;
      if (bytes_of(x) >= least) continue;
      least = bytes_of(x);
      before_[&gather] = chain;
    }
  }

  // On from a stacked result to the smallest value that is made from it, with operands that the loop has.
  void find_after(Value stacked) {
    const auto is_ready = [&](Value operand) {
      return operand.is<ir::Constant>() || operand.node->id < stacked.node->id;
    };
    int64_t least = bytes_of(stacked);
    Chain chain;
    Chain best;
    for (Value x = stacked; least >= kLargeBytes || !best.empty(); x = chain.back().node->result()) {
      const Node* user = users_.only(x);
      if (user == nullptr || std::ssize(chain) == kMostMoved ||
          std::ranges::count_if(user->inputs, is_ready) + 1 != std::ssize(user->inputs) || is_before(*user))
        break;
      const std::optional<Link> link =
          link_of(*user, std::ranges::find(user->inputs, x) - user->inputs.begin(),
                  chain.empty() ? 0 : chain.back().to);
      if (!link) break;
      chain.push_back(*link);
      if (bytes_of(user->result()) > (best.empty() ? least - 1 : least)) continue;
      least = bytes_of(user->result());
      best = chain;
    }
    if (best.empty()) return;
    for (const Link& link : best) moved_.insert(link.node);
    after_[stacked.node][stacked.index] = best;
  }

  bool is_before(const Node& node) const {
    return std::ranges::any_of(before_,
                               [&](const auto& one) { return contains(one.second, &node, &Link::node); });
  }

  static Value on_one_step(ir::Builder& b, Copier& copier, const Chain& chain, Value x) {
    for (const Link& link : chain) {
      const auto operand = [&](Value old) {
        return old.is<ir::Constant>() ? b.clone(*old.node, {}) : copier.at(old);
      };
      b.set_origin(link.node->origin);
      Values inputs = mapped<Value>(link.node->inputs, operand);
      inputs[link.operand] = x;
      ir::Type type = link.node->types[0];
      type.shape[link.to] = 1;
      x = b.one(link.node->op, inputs, type);
    }
    return x;
  }

  static Value take(ir::Builder& b, Copier& copier, const Node& gather, const Chain& chain) {
    const Link& first = chain.front();
    const Value index = copier.at(gather.inputs[1]);
    const Value row = b.take(copier.at(first.node->inputs[first.operand]), b.reshape(index, {1}), first.from);
    const Value zero = b.full(index.dtype(), index.shape(), 0);
    return b.clone(gather, {on_one_step(b, copier, chain, row), zero});
  }

  static Values loop(ir::Builder& b, Copier& copier, const Node& node, const std::map<int, Chain>& chains) {
    const Values inputs = copier.at(node.inputs);
    Values results =
        b.loop(inputs[0], inputs[1], {inputs.begin() + 2, inputs.end()}, node.as<ir::Loop>()->capacity,
               [&](const Values& parameters) {
                 Values next = copier.copy(node.regions[0], parameters);
                 for (const auto& [index, chain] : chains)
                   next[index] =
                       b.squeeze(on_one_step(b, copier, chain, b.unsqueeze(next[index], 0)), chain.back().to);
                 b.set_origin(node.origin);
                 return next;
               });
    for (const auto& [index, chain] : chains)
      copier.set(chain.back().node->result(),
                 b.move_axis(std::exchange(results[index], {}), 0, chain.back().to));
    return results;
  }

  ir::Users users_;
  std::map<const Node*, Chain> before_;                // by the Gather of a step's row
  std::map<const Node*, std::map<int, Chain>> after_;  // by loop and result
  std::set<const Node*> moved_;                        // of those
};

}  // namespace

ir::Graph step(const ir::Graph& graph, const Options& options) {
  return rewrite(graph, options.small_processor ? Edit{.node = Stepper(graph)} : Edit());
}

}  // namespace mlpk::passes
