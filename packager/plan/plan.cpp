// Puts the fused groups in order, as steps.
#include "packager/plan/plan.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "packager/plan/arena.h"
#include "packager/plan/fusion.h"
#include "packager/plan/strips.h"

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
      if (node->is<ir::Require>()) steps.push_back({Require{node}});
      if (node->is<ir::Bind>()) steps.push_back({Bind{scalar(node->inputs[0]), node}});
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
      Call call{.anchor = group.anchor,
                .results = group.results,
                .destinations = group.destinations,
                .scores = group.attention.scores,
                .softmax = group.attention.softmax,
                .journal = group.journal};
      std::set<const ir::Node*> seen;
      collect(group.results[0], !group.is_copy, group, call, seen);
      std::ranges::sort(call.nodes, {}, &ir::Node::id);
      steps.push_back({std::move(call)});
    }
  }

  void collect(ir::Value value, bool defines, const Group& group, Call& call,
               std::set<const ir::Node*>& seen) const {
    const bool is_computed = defines || group.absorbed.contains(value.node);
    if (const std::optional<View> view = is_computed ? std::nullopt : fusion_.find(value)) {
      call.memory.emplace(value, *view);
    } else if (seen.insert(value.node).second) {
      call.nodes.push_back(value.node);
      if (value.is<ir::Gather>() && fusion_.tables.contains(value.input(0)))
        call.tables.insert(value.input(0));
      for (const ir::Value input : value.node->inputs) collect(input, false, group, call, seen);
    }
  }

  const Fusion& fusion_;
};

}  // namespace

Plan make_plan(const ir::Graph& graph, const Options& options, std::shared_ptr<const ir::Graph> token_graph) {
  Plan plan;
  if (options.append) plan.caches = find_caches(graph);
  const auto steps_of = [&](const ir::Graph& body) {
    Fusion fusion = fuse(body, options, plan.caches, std::move(plan.buffers));
    plan.buffers = std::move(fusion.buffers);
    return Scheduler(fusion).schedule(body.body);
  };
  plan.steps = steps_of(graph);
  const auto ports = [](const Cache& cache) { return std::pair(cache.input, cache.journal > 0); };
  if (token_graph &&
      (!options.append || std::ranges::equal(find_caches(*token_graph), plan.caches, {}, ports, ports))) {
    Branch bodies{ir::Dim(token_count(graph).value()) - 1, std::move(plan.steps), steps_of(*token_graph)};
    plan.steps = {{std::move(bodies)}};
    plan.token_graph = std::move(token_graph);
  }
  if (options.most_arena_bytes) {
    strips_for_memory(plan, options);
  } else if (options.cache_bytes > 0) {
    strips_for_cache(plan, options);
  }
  Plan other = options.strips_input && !options.most_arena_bytes ? plan : Plan();
  assign_arena(plan, options);
  if (!strips_for_input(other, options)) return plan;
  assign_arena(other, options);
  return other.arena_bytes < plan.arena_bytes ? other : plan;
}

}  // namespace mlpk::plan
