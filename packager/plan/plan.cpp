// Puts the fused groups in order, as steps.
#include "packager/plan/plan.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "packager/plan/arena.h"
#include "packager/plan/fusion.h"

namespace mlpk::plan {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Fusion& fusion) : fusion_(fusion) {}

  Steps schedule(const ir::Region& region) const {
    Steps steps;
    for (const ir::Node* node : region.nodes) {
      if (const auto found = fusion_.groups_at.find(node); found != fusion_.groups_at.end())
        add_calls(found->second, steps);
      if (const auto* require = node->as<ir::Require>()) steps.push_back({Require{require->value}});
      if (const auto* bind = node->as<ir::Bind>())
        steps.push_back({Bind{bind->symbol, scalar(node->inputs[0])}});
      if (fusion_.workspaces.contains(node)) steps.push_back({invoke(*node)});
      if (node->regions.empty() || node->types.empty() || !fusion_.homes.contains(node->result())) continue;
      if (node->as<ir::If>() != nullptr) {
        steps.push_back(
            {Branch{scalar(node->inputs[0]), schedule(node->regions[0]), schedule(node->regions[1])}});
      } else {
        steps.push_back({loop(*node)});
      }
    }
    if (const auto found = fusion_.groups_after.find(&region); found != fusion_.groups_after.end())
      add_calls(found->second, steps);
    return steps;
  }

 private:
  Scalar scalar(ir::Value value) const {
    if (const auto known = known_scalar(value)) return *known;
    const std::optional<View> view = fusion_.find(value);
    MLPK_ASSERT(view);
    return *view;
  }

  std::vector<View> dense_views(const ir::Values& values) const {
    std::vector<View> views;
    for (const ir::Value value : values) {
      const std::optional<View> view = fusion_.find(value);
      MLPK_ASSERT(view && is_dense(*view, value.shape()));
      views.push_back(*view);
    }
    return views;
  }

  Invoke invoke(const ir::Node& node) const {
    return {&node, dense_views(node.inputs), dense_views(results(node)), fusion_.workspaces.at(&node)};
  }

  Loop loop(const ir::Node& node) const {
    const ir::Region& body = node.regions[0];
    Loop loop{scalar(node.inputs[0]),          scalar(node.inputs[1]),        scalar(body.results[0]),
              fusion_.homes.at(node.result()), node.as<ir::Loop>()->capacity, schedule(body)};
    for (int i = 1; i < std::ssize(node.types); ++i) {
      const ir::Type& type = body.results[i].type();
      (i < std::ssize(body.parameters) ? loop.carried : loop.stacked)
          .push_back({fusion_.loop_results.at(&node)[i - 1], fusion_.homes.at(node.result(i)),
                      type.size() * byte_size(type.dtype)});
    }
    return loop;
  }

  void add_calls(const std::vector<int>& groups, Steps& steps) const {
    for (const int index : groups) {
      const Group& group = fusion_.groups[index];
      if (group.dropped || std::ranges::all_of(group.results, [](ir::Value value) {
            return value.type().size().upper() <= 0;
          }))
        continue;
      Call call{group.anchor, group.results,          group.destinations,     {},
                {},           group.attention.scores, group.attention.softmax};
      std::set<const ir::Node*> seen;
      collect(group.results[0], !group.is_copy, call, seen);
      std::ranges::sort(call.nodes, {}, &ir::Node::id);
      steps.push_back({std::move(call)});
    }
  }

  void collect(ir::Value value, bool defines, Call& call, std::set<const ir::Node*>& seen) const {
    if (const std::optional<View> view = defines ? std::nullopt : fusion_.find(value)) {
      call.memory.emplace(value, *view);
    } else if (seen.insert(value.node).second) {
      call.nodes.push_back(value.node);
      for (const ir::Value input : value.node->inputs) collect(input, false, call, seen);
    }
  }

  const Fusion& fusion_;
};

}  // namespace

Plan make_plan(const ir::Graph& graph, const Options& options) {
  Fusion fusion = fuse(graph, options);
  Plan plan{{}, Scheduler(fusion).schedule(graph.body)};
  plan.buffers = std::move(fusion.buffers);
  assign_arena(plan, options);
  return plan;
}

}  // namespace mlpk::plan
