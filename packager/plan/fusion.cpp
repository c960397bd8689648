#include "packager/plan/fusion.h"

#include <algorithm>
#include <set>
#include <utility>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/ir/builder.h"
#include "packager/plan/reading.h"
#include "packager/plan/recompute.h"

namespace mlpk::plan {
namespace {

using ir::Node;
using ir::Value;

// Bounds the size of a kernel's expression, and the depth of the recursion that writes it.
constexpr int kMaxGroupSize = 64;

// Likewise for the views between a kernel and what it reads. One that merges axes divides its index, and can
// triple the index's length, so it counts as several.
constexpr int kMaxViews = 40;
constexpr int kViewsInMerge = 8;

// A convolution reads so few channels well enough at any stride, which spares an image its transposition.
constexpr int64_t kFewChannels = 4;

// The order in which a kernel reads a value. Two reads on one path want the same element at the same time.
constexpr int kInOrder = 0;  // the path of the kernel's own result

struct Access {
  int group = 0;
  int path = kInOrder;
  bool repeated = false;  // more than once an element, or in several ways
  int views = 0;          // on the way from the kernel
};

// What a value's users need of it, once all of them have been visited.
//
//   access        copies   memory   stored   the value is
//   once          none     -        -        computed inside the kernel that reads it
//   none          one      -        -        computed straight into that copy's destination
//   repeated, or any other mixture           stored, at a copy's destination if that suits
//
// A view passes `access`, `memory` and `dense` on to its input, and has a home only if it is `stored`, or if
// strides cannot express it. A `dense` value cannot move into a slice of something larger.
struct Demand {
  std::optional<Access> access;
  std::vector<int> copies;  // groups that copy the value somewhere
  bool memory = false;      // read through strides
  bool dense = false;       // ... which were worked out for a dense home
  bool stored = false;      // a view that needs a home of its own

  bool only_copied() const { return !access && !memory && !stored && copies.size() == 1; }
};

class Fuser {
 public:
  Fuser(const ir::Graph& graph, const Options& options, std::vector<Buffer> earlier)
      : graph_(graph),
        options_(options),
        fusion_{.buffers = std::move(earlier), .tables = find_tables(graph)} {
    if (options.attention) attentions_ = find_attentions(graph);
    recomputed_ = recomputed_values(graph, attentions_);
  }

  Fusion run(const std::vector<Cache>& caches) {
    const ir::Region& body = graph_.body;
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      fusion_.homes[body.parameters[i]] = new_buffer(body.parameters[i].type(), Buffer::Kind::Input, i);
    }
    for (int i = 0; i < std::ssize(body.results); ++i) {
      const View output = new_buffer(body.results[i].type(), Buffer::Kind::Output, i);
      const auto cache = std::ranges::find(caches, i, &Cache::output);
      if (cache != caches.end()) {
        lay_out(*cache, output.buffer);
      } else {
        fusion_.groups_after[&body].push_back(request_copy(body.results[i], output, body));
      }
    }
    over_dense_ = strides_of_views(graph_, std::move(over_dense_));
    visit(body);
    resolve_strides();
    return std::move(fusion_);
  }

 private:
  void lay_out(const Cache& cache, int buffer) {
    const Value after = graph_.body.results[cache.output];
    for (const Value value : {graph_.body.parameters[cache.input], after})
      over_dense_[value] = fusion_.homes[value] = dense_view(buffer, ir::to_shape(cache.capacity));
    demands_[after].memory = true;
    caches_[after.node] = &cache;
  }

  std::optional<View> strides_over_dense(Value value) const {
    const auto found = over_dense_.find(value);
    return found != over_dense_.end() ? found->second : dense_view(0, value.shape());
  }

  // Values are in the order of their making, so a view's input is resolved before it.
  void resolve_strides() {
    for (const Value value : strided_) {
      const Value input = value.input(0);
      const auto inner = fusion_.strided.find(input);
      const std::optional<View> view =
          through(*value.node, inner != fusion_.strided.end() ? inner->second : fusion_.homes.at(input));
      MLPK_ASSERT(view);
      fusion_.strided[value] = *view;
    }
  }
  View new_buffer(const ir::Type& type, Buffer::Kind kind = Buffer::Kind::Arena, int position = 0) {
    const int64_t bytes = checked_mul(std::max<int64_t>(type.size().upper(), 0), byte_size(type.dtype));
    fusion_.buffers.push_back({kind, type.dtype, bytes, position});
    return dense_view(static_cast<int>(fusion_.buffers.size()) - 1, type.shape);
  }

  int add_group(Group group) {
    fusion_.groups.push_back(std::move(group));
    return static_cast<int>(fusion_.groups.size()) - 1;
  }

  int request_copy(Value value, const View& to, const ir::Region& region, bool exclusive = false) {
    const int group = add_group({{value}, {to}, &region, nullptr, true, exclusive});
    demands_[value].copies.push_back(group);
    return group;
  }

  void read(Value value, Access access) {
    std::optional<Access>& earlier = demands_[value].access;
    if (earlier) {
      access.repeated |= earlier->repeated || earlier->group != access.group || earlier->path != access.path;
      access.views = std::max(access.views, earlier->views);
    }
    earlier = access;
  }

  void read_scalar(Value value) {
    if (!known_scalar(value)) demands_[value].memory = true;
  }

  void read_channels_last(Value value) {
    const std::optional<View> view = strides_over_dense(value);
    const bool scattered =
        view && is_view(*value.node) && value.dim(-1).upper() > kFewChannels && view->strides.back() != 1;
    (scattered ? demands_[value].stored : demands_[value].memory) = true;
  }

  void read_dense(Value value) {
    const std::optional<View> view = strides_over_dense(value);
    Demand& demand = demands_[value];
    demand.dense = true;
    (view && !is_dense(*view, value.shape()) ? demand.stored : demand.memory) = true;
  }

  // A size that the data decides later is not yet known where the value is computed.
  bool knows_sizes(Value value, const View& view) const {
    // A call finds its own sizes only as it runs, and may write up to their bounds.
    if (const auto* call = value.as<ir::Call>(); call != nullptr && !call->binds.empty())
      return view.offset == 0 && fusion_.buffers[view.buffer].kind == Buffer::Kind::Output;
    const auto known = [&](const ir::Dim& dim) {
      return std::ranges::all_of(dim.symbols(), [&](const ir::Symbol& symbol) {
        return symbol.id < graph_.signature.free_symbols ||
               std::ranges::any_of(value.shape(), [&](const ir::Dim& own) { return own.uses(symbol); });
      });
    };
    return known(view.offset) && std::ranges::all_of(view.strides, known);
  }

  // Takes over the destination of one of the value's copies, if any suits, and returns the dropped copy.
  std::optional<Group> move_in(Value value, const ir::Region& region) {
    if (caches_.contains(value.node)) return std::nullopt;
    Demand& demand = demands_[value];
    const auto suits = [&](int index) {
      const Group& copy = fusion_.groups[index];
      const View& view = copy.destinations[0];
      const bool dense = is_dense(view, value.shape());
      return options_.place && copy.region == &region && (!copy.exclusive || demand.only_copied()) &&
             (dense || (!demand.dense && has_unit_stride(view, value.shape()))) && knows_sizes(value, view);
    };
    const auto found = std::ranges::find_if(demand.copies, suits);
    if (found == demand.copies.end()) return std::nullopt;
    Group& copy = fusion_.groups[*found];
    copy.dropped = true;
    fusion_.homes[value] = copy.destinations[0];
    demand.copies.erase(found);
    return copy;
  }

  const View& home(Value value, const ir::Region& region) {
    if (!fusion_.homes.contains(value) && !move_in(value, region))
      fusion_.homes[value] = new_buffer(value.type());
    return fusion_.homes[value];
  }

  // The copies that remain read the value as any kernel does.
  Demand& settle_copies(Value value) {
    for (const int group : std::exchange(demands_[value].copies, {})) read(value, {group});
    return demands_[value];
  }

  bool can_join(const Demand& demand, const ir::Region& region) const {
    if (!options_.fuse || demand.memory || !demand.access || demand.access->repeated) return false;
    const Group& group = fusion_.groups[demand.access->group];
    return group.region == &region && group.size < kMaxGroupSize;
  }

  Access start_group(const Node& node, const ir::Region& region) {
    Group group{results(node), {}, &region};
    for (const Value value : group.results) group.destinations.push_back(home(value, region));
    const int index = add_group(std::move(group));
    fusion_.groups_at[&node].push_back(index);
    return {index};
  }

  void visit(const ir::Region& region) {
    for (auto it = region.nodes.rbegin(); it != region.nodes.rend(); ++it) {
      const Node& node = **it;
      if (node.is<ir::Bind>()) read_scalar(node.inputs[0]);
      const bool is_call = node.is<ir::Call>();
      const bool is_used =
          std::ranges::any_of(results(node), [&](Value value) { return demands_.contains(value); });
      if (!is_used && !(is_call && has_effect(node))) continue;
      if (is_call) {
        visit_call(node, region);
      } else if (node.is<ir::Constant>()) {
        fusion_.homes[node.result()] = new_buffer(node.types[0], Buffer::Kind::Constant);
        fusion_.buffers.back().constant = &node;
      } else if (node.is<ir::Concat>()) {
        visit_concat(node, region);
      } else if (node.is<ir::If>()) {
        visit_if(node, region);
      } else if (node.is<ir::Loop>()) {
        visit_loop(node, region);
      } else if (is_view(node)) {
        visit_view(node, region);
      } else if (is_expression(node)) {
        visit_expression(node, region);
      } else {
        visit_anchor(node, region);
      }
    }
  }

  void visit_concat(const Node& node, const ir::Region& region) {
    const int axis = node.as<ir::Concat>()->axis;
    View slice = home(node.result(), region);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value part = node.inputs[i];
      if (!caches_.contains(&node) || i != caches_.at(&node)->kept)
        fusion_.groups_at[&node].push_back(request_copy(part, slice, region));
      slice.offset = slice.offset + part.dim(axis) * slice.strides[axis];
    }
  }

  void visit_call(const Node& node, const ir::Region& region) {
    const ir::Call& call = *node.as<ir::Call>();
    for (const Value value : results(node)) {
      demands_[value].dense = true;
      home(value, region);
    }
    for (const Value input : node.inputs) read_dense(input);
    const int64_t bytes = options_.arenas.at(call.callee.get());
    fusion_.workspaces[&node] = new_buffer({DType::U8, {bytes}});
  }

  void visit_if(const Node& node, const ir::Region& region) {
    read_scalar(node.inputs[0]);
    for (const ir::Region& branch : node.regions) {
      for (const Value value : results(node)) {
        fusion_.groups_after[&branch].push_back(
            request_copy(branch.results[value.index], home(value, region), branch));
      }
      visit(branch);
    }
  }

  void visit_loop(const Node& node, const ir::Region& region) {
    const ir::Region& body = node.regions[0];
    read_scalar(node.inputs[0]);
    read_scalar(node.inputs[1]);
    read_scalar(body.results[0]);
    std::map<Value, View> next;
    std::vector<View>& left_at = fusion_.loop_results[&node];
    for (const Value value : results(node)) {
      const View view = fusion_.homes[value] = new_buffer(value.type());
      const bool carried = value.index < std::ssize(body.parameters);
      if (carried) fusion_.homes[body.parameters[value.index]] = view;
      if (value.index == 0) continue;
      if (carried)
        fusion_.groups_at[&node].push_back(request_copy(node.inputs[value.index + 1], view, region, true));
      const Value result = body.results[value.index];
      if (!next.contains(result)) {
        next[result] = new_buffer(result.type());
        fusion_.groups_after[&body].push_back(request_copy(result, next[result], body));
      }
      left_at.push_back(next[result]);
    }
    visit(body);
  }

  // Where the input of a Reshape or Transpose must lie for its result to lie at `view`.
  static std::optional<View> before(const Node& node, const View& view) {
    const Value input = node.inputs[0];
    if (const auto* transpose = node.as<ir::Transpose>()) {
      if (moves_innermost(node)) return std::nullopt;
      return View{view.buffer, view.offset, ir::permuted(view.strides, ir::inverse(transpose->permutation))};
    }
    if (!node.is<ir::Reshape>() || input.type().size() != node.types[0].size()) return std::nullopt;
    return reshaped(view, node.types[0].shape, input.shape());
  }

  void visit_view(const Node& node, const ir::Region& region) {
    const Value value = node.result();
    const Value input = node.inputs[0];
    Demand& demand = demands_[value];
    // Reading through such a reshape would divide for every element.
    if (demand.access && merges_axes(node, true)) demand.memory = true;
    if (demand.access && demand.access->views >= kMaxViews) demand.memory = true;
    const bool restarts = demand.memory && !strides_over_dense(value);
    if (demand.memory && !restarts) {
      strided_.insert(value);
      demands_[input].memory = true;
      demands_[input].dense |= demand.dense || merges_axes(node, false);
    }

    const bool needs_home = restarts || demand.stored;
    std::optional<Group> moved;
    if (needs_home || (!demand.memory && node.is<ir::Reshape, ir::Transpose>()))
      moved = move_in(value, region);
    if (moved || needs_home) {
      const std::optional<View> place = before(node, home(value, region));
      if (place) {
        fusion_.groups_at[&node].push_back(request_copy(input, *place, region, moved && moved->exclusive));
      } else {
        read_operands(node, start_group(node, region));
      }
    } else if (!demand.memory) {
      read_operands(node, *settle_copies(value).access);
    }
  }

  void visit_expression(const Node& node, const ir::Region& region) {
    const Value value = node.result();
    if (node.inputs.empty() && !demands_[value].memory) return;  // as cheap to compute as to load
    const bool moved = move_in(value, region).has_value();
    const Demand& demand = settle_copies(value);
    const bool is_inlined = (recomputed_.contains(value) && !demand.memory) || can_join(demand, region);
    const Access access = !moved && is_inlined ? *demand.access : start_group(node, region);
    ++fusion_.groups[access.group].size;
    read_operands(node, access);
  }

  void read_operands(const Node& node, const Access& access) {
    const ir::Type& type = node.types[0];
    const bool in_step = is_pointwise(node) || node.is<ir::Reshape>();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      Access next{access.group, in_step ? access.path : ++paths_, access.repeated, access.views};
      if (is_view(node)) next.views += merges_axes(node, false) ? kViewsInMerge : 1;
      if (i == 0 && node.is<ir::Gather>() && fusion_.tables.contains(input)) {
        read(absorb(input, access.group), {access.group, ++paths_, true});
        continue;
      }
      if (i == 1 && node.is<ir::Lookup>()) {
        read_dense(input);
        continue;
      }
      if (node.is<ir::Gather>()) {
        next.repeated |=
            i == 0 ? input.type().size().upper() <= type.size().upper() : input.shape() != type.shape;
      } else if (node.is<ir::Pad>()) {
        next.repeated |= i == 1;
      } else if (node.is<ir::Elementwise, ir::Dequantize, ir::Broadcast>()) {
        next.repeated |= input.shape() != type.shape;
      } else {
        next.repeated |= options_.has_vectors && moves_innermost(node);  // it would be computed lane by lane
      }
      read(input, next);
    }
  }

  void visit_anchor(const Node& node, const ir::Region& region) {
    bool moved = false;
    for (const Value value : results(node)) {
      demands_[value].dense |= writes_dense(node, options_.small_processor);
      moved |= move_in(value, region).has_value();
      settle_copies(value);
    }
    const Demand& demand = demands_[node.result()];
    const bool joins = !moved && takes_epilogue(node, options_.small_processor) && can_join(demand, region) &&
                       demand.access->path == kInOrder &&
                       fusion_.groups[demand.access->group].anchor == nullptr;
    const int group = joins ? demand.access->group : start_group(node, region).group;
    fusion_.groups[group].anchor = &node;

    if (const auto cache = caches_.find(&node); cache != caches_.end())
      fusion_.groups[group].journal = cache->second->journal;
    if (const auto attention = attentions_.find(&node); attention != attentions_.end())
      fusion_.groups[group].attention = attention->second;
    read_anchor_operands(node, group);
    // Nothing asks for the nodes within an attention, so they are never visited.
    for (const Node* inner : fusion_.groups[group].attention.nodes) read_anchor_operands(*inner, group);
  }

  void read_anchor_operands(const Node& node, int group) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value input = node.inputs[i];
      if (fusion_.groups[group].attention.nodes.contains(input.node)) continue;
      const auto [reading, is_narrow] = operand_of(node, i, options_.small_processor);
      if (is_narrow) input = absorb(input, group);
      switch (reading) {
        case Reading::Dense: read_dense(input); break;
        case Reading::Strided: demands_[input].memory = true; break;
        case Reading::ChannelsLast: read_channels_last(input); break;
        default: read(input, {group, ++paths_, reading == Reading::Repeatedly});
      }
    }
  }

  // Makes a widening, and any transposition of it, part of a kernel. Gives what is widened.
  Value absorb(Value value, int group) {
    std::set<const Node*>& absorbed = fusion_.groups[group].absorbed;
    for (; is_view(*value.node); value = value.input(0)) absorbed.insert(value.node);
    if (value.is<ir::Constant>()) return value;
    absorbed.insert(value.node);
    for (const Value parameter : std::span(value.node->inputs).subspan(1))
      read(parameter, {group, ++paths_, true});
    return value.input(0);
  }

  const ir::Graph& graph_;
  const Options& options_;
  Fusion fusion_;
  std::map<Value, Demand> demands_;
  std::map<const Node*, Attention> attentions_;
  std::set<Value> recomputed_;
  std::map<const Node*, const Cache*> caches_;  // by the node that gives their new value
  std::map<Value, std::optional<View>> over_dense_;
  std::set<Value> strided_;
  int paths_ = kInOrder;
};

}  // namespace

std::optional<View> Fusion::find(Value value) const {
  if (const auto found = homes.find(value); found != homes.end()) return found->second;
  const auto found = strided.find(value);
  return found != strided.end() ? std::optional(found->second) : std::nullopt;
}

Fusion fuse(const ir::Graph& graph, const Options& options, const std::vector<Cache>& caches,
            std::vector<Buffer> earlier) {
  return Fuser(graph, options, std::move(earlier)).run(caches);
}

std::optional<ir::Dim> known_scalar(Value value) {
  if (value.is<ir::Reshape>()) value = value.input(0);
  if (const auto* constant = value.as<ir::Constant>()) return constant->value.as_int(0);
  if (const auto* sizes = value.as<ir::Sizes>()) return sizes->values[0];
  return std::nullopt;
}

}  // namespace mlpk::plan
