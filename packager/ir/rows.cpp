#include "packager/ir/rows.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "packager/ir/function.h"

namespace mlpk::ir {
namespace {

// What a value has to do with the rows. A later kind overrides an earlier one.
struct Place {
  enum class Kind : uint8_t { Common, Rows, Unknown, Mixed };
  Kind kind = Kind::Common;  // the same whatever the rows hold
  int axis = 0;
  Dim inner = 1;
  const Node* mixer = nullptr;

  bool has_rows() const { return kind == Kind::Rows; }
  bool is_lost() const { return kind > Kind::Rows; }
  bool operator==(const Place&) const = default;
};
using Kind = Place::Kind;
using Places = std::vector<Place>;

const Place kUnknown = {Kind::Unknown};

bool repeats_along(const Tensor& tensor, int axis) {
  const int64_t count = tensor.shape()[axis];
  const int64_t bytes =
      element_count(std::span(tensor.shape()).subspan(axis + 1)) * byte_size(tensor.dtype());
  for (int64_t start = 0; start < tensor.byte_count(); start += count * bytes) {
    const std::byte* first = tensor.data<std::byte>() + start;
    if (std::memcmp(first, first + bytes, (count - 1) * bytes) != 0) return false;
  }
  return true;
}

class Follower {
 public:
  explicit Follower(Dim rows) : rows_(std::move(rows)), symbol_(rows_.as_symbol()) {}

  Places follow(const Region& region, const Places& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) places_[region.parameters[i]] = parameters[i];
    for (const Node* node : region.nodes) {
      const Places found = results_of(*node);
      for (size_t i = 0; i < node->types.size(); ++i)
        places_[node->result(static_cast<int>(i))] = checked(found[i], node->types[i].shape);
    }
    return places_of(region.results);
  }

  Places follow(const Node& node, const std::map<Value, int>& axes) {
    for (const auto& [value, axis] : axes) places_[value] = {Kind::Rows, axis};
    if (!rows_.is_constant()) symbol_ = rows_.symbols().front();
    return follow({.nodes = {&node}, .results = results(node)}, {});
  }

  // Whether a size is read from the rows' data.
  bool binds_sizes() const { return binds_sizes_; }

 private:
  Place at(Value value) const {
    const auto found = places_.find(value);
    return found == places_.end() ? Place() : found->second;
  }

  Places places_of(std::span<const Value> values) const {
    return mapped<Place>(values, [&](Value value) { return at(value); });
  }

  bool counts_rows(const Dim& size) const { return symbol_ && size.uses(*symbol_); }

  // No other axis may follow the number of rows.
  Place checked(const Place& place, const Shape& shape) const {
    for (int axis = 0; axis < std::ssize(shape) && !place.is_lost(); ++axis) {
      if (counts_rows(shape[axis]) && !(place.has_rows() && place.axis == axis)) return kUnknown;
    }
    return place;
  }

  Place mixed() const { return {.kind = Kind::Mixed, .mixer = node_}; }

  Place merged(const Place& a, const Place& b) const {
    if (a.has_rows() && b.has_rows() && a != b) return mixed();
    return b.kind > a.kind ? b : a;
  }

  // Operands whose axes line up. One that is common to all rows must have a single entry for them.
  Place side_by_side(std::span<const Value> operands, Place place = {}) const {
    for (const Value operand : operands) place = merged(place, at(operand));
    for (const Value operand : operands) {
      if (place.has_rows() && !at(operand).has_rows() && operand.dim(place.axis) != 1) return mixed();
    }
    return place;
  }

  // For a node that works along some axes, and leaves the others alone.
  Place unless_along(const Place& place, const Axes& axes) const {
    return place.has_rows() && contains(axes, place.axis) ? mixed() : place;
  }

  static Place moved(Place place, int axis) {
    if (place.has_rows()) place.axis = axis;
    return place;
  }

  Places results_of(const Node& node) {
    node_ = &node;
    Place worst;
    for (const Value input : node.inputs)
      worst = std::max(worst, at(input), [](auto& a, auto& b) { return a.kind < b.kind; });
    if (node.is<Bind>() && worst.kind != Kind::Common) binds_sizes_ = true;
    if (const auto* loop = node.as<Loop>()) {
      // A trip for each row, which hands something on to the next.
      if (counts_rows(loop->capacity) && node.inputs.size() > 2) worst = mixed();
      if (!worst.is_lost()) return through_loop(node);
    }
    if (node.is<If>() && worst.kind == Kind::Common) return through_branches(node);
    if (const auto* call = node.as<Call>(); call != nullptr && worst.has_rows())
      return through_call(node, *call);
    if (worst.kind == Kind::Common)
      worst = from_common(node);
    else if (worst.has_rows())
      worst = std::visit([&](const auto& op) { return through(op); }, node.op);
    Places places(node.types.size(), worst);
    return places;
  }

  // A value that repeats one entry for each row can be taken as rows.
  Place from_common(const Node& node) const {
    if (const auto* sizes = node.as<Sizes>())
      return std::ranges::any_of(sizes->values, [&](const Dim& size) { return counts_rows(size); }) ? kUnknown
                                                                                                    : Place();
    const auto* constant = node.as<Constant>();
    if (constant == nullptr && !node.is<Broadcast>()) return {};
    const Shape& shape = node.types[0].shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != rows_ && !counts_rows(shape[axis])) continue;
      const bool repeats =
          constant != nullptr ? repeats_along(constant->value, axis) : node.inputs[0].dim(axis) == 1;
      if (const auto inner = exact_div(shape[axis], rows_); inner && repeats)
        return {Kind::Rows, axis, *inner};
    }
    return {};
  }

  // ---- One for each primitive. Some input has rows, and none has lost them.

  Value input(size_t index) const { return node_->inputs[index]; }
  const Shape& result_shape() const { return node_->types[0].shape; }

  template <class Op>
  Place through(const Op& /*op*/) const {
    return is_pointwise(*node_) || node_->is<Broadcast, QuantizedAdd>() ? side_by_side(node_->inputs)
                                                                        : kUnknown;
  }

  Place through(const Lookup& /*op*/) const { return at(input(0)); }

  Place through(const Reshape& /*op*/) const {
    const Place from = at(input(0));
    const Dim stride = from.inner * product(std::span(input(0).shape()).subspan(from.axis + 1));
    Dim below = 1;
    for (int axis = static_cast<int>(result_shape().size()) - 1; axis >= 0 && below != 0; --axis) {
      const auto inner = exact_div(stride, below);
      if (inner && *inner != 0 && exact_div(result_shape()[axis], rows_ * *inner))
        return {Kind::Rows, axis, *inner};
      below = below * result_shape()[axis];
    }
    return kUnknown;
  }

  Place through(const Transpose& op) const {
    const Place from = at(input(0));
    return moved(from,
                 static_cast<int>(std::ranges::find(op.permutation, from.axis) - op.permutation.begin()));
  }

  Place unless_shifted(const std::vector<Dim>& shifts) const {
    const Place from = at(input(0));
    if (!from.has_rows() || std::ranges::any_of(shifts, [&](const Dim& shift) { return counts_rows(shift); }))
      return from.has_rows() && counts_rows(shifts[from.axis]) ? mixed() : kUnknown;
    return shifts[from.axis] == 0 && result_shape()[from.axis] == input(0).dim(from.axis) ? from : mixed();
  }
  Place through(const Slice& op) const { return unless_shifted(op.starts); }
  Place through(const Pad& op) const { return unless_shifted(op.before); }

  Place through(const Concat& op) const {
    const Place place = side_by_side(node_->inputs);
    return place.has_rows() && place.axis == op.axis ? kUnknown : place;
  }

  Place through(const Gather& op) const {
    const Place data = at(input(0));
    const auto indices = std::span(node_->inputs).subspan(1);
    if (data.has_rows() && op.follows[data.axis] == kIndexed) return mixed();
    if (data.has_rows() && result_shape()[op.follows[data.axis]] != input(0).dim(data.axis)) return mixed();
    const Place place = side_by_side(indices, data.has_rows() ? moved(data, op.follows[data.axis]) : data);
    return data.has_rows() ? place : unless_along(place, op.follows);
  }

  Place through(const Scatter& op) const {
    const Place data = at(input(0));
    if (!data.has_rows() || op.follows[data.axis] == kIndexed ||
        input(1).dim(op.follows[data.axis]) != input(0).dim(data.axis))
      return kUnknown;
    return moved(side_by_side(std::span(node_->inputs).subspan(1), moved(data, op.follows[data.axis])),
                 data.axis);
  }

  // The range of a whole tensor is how dynamic quantisation finds a scale, which says nothing about the axis.
  Place through(const Reduce& op) const {
    const bool is_range = (op.combine == Reduction::Min || op.combine == Reduction::Max) &&
                          node_->types[0].size() == 1 && op.axes.size() > 1;
    return is_range ? kUnknown : unless_along(at(input(0)), op.axes);
  }
  Place through(const ArgReduce& op) const { return unless_along(at(input(0)), {op.axis}); }
  Place through(const Scan& op) const { return unless_along(at(input(0)), {op.axis}); }
  Place through(const Softmax& op) const { return unless_along(at(input(0)), {op.axis}); }
  Place along_last_axis() const { return unless_along(at(input(0)), {input(0).rank() - 1}); }
  Place through(const Normalize& /*op*/) const { return along_last_axis(); }
  Place through(const Fourier& /*op*/) const { return unless_along(at(input(0)), {1, 2}); }
  Place through(const Sort& /*op*/) const { return along_last_axis(); }
  Place through(const TreeEnsemble& /*op*/) const { return along_last_axis(); }

  Place through(const MatMul& /*op*/) const {
    const int last = input(0).rank() - 1;
    const Place place = merged(unless_along(at(input(0)), {last}), unless_along(at(input(1)), {last - 1}));
    return place.has_rows() && place.axis < last - 1 ? side_by_side(node_->inputs) : place;
  }

  Place by_images() const {
    if (node_->inputs.size() > 1 && at(input(1)).has_rows()) return kUnknown;
    return at(input(0)).axis == 0 ? at(input(0)) : mixed();
  }
  Place through(const Conv& /*op*/) const { return by_images(); }
  Place through(const Pool& /*op*/) const { return by_images(); }
  Place through(const QuantizedConv& /*op*/) const { return by_images(); }

  Places through_branches(const Node& node) {
    Places places = follow(node.regions[0], {});
    const Places others = follow(node.regions[1], {});
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] != others[i] && !places[i].is_lost())
        places[i] = others[i].is_lost() ? others[i] : kUnknown;
    }
    return places;
  }

  Places through_loop(const Node& node) {
    Places parameters = places_of(std::span(node.inputs).subspan(1));
    parameters[0] = {};  // the trip
    Places places = follow(node.regions[0], parameters);
    Place trouble = at(node.inputs[0]).has_rows() || at(node.inputs[1]).has_rows() ? kUnknown : Place();
    for (size_t i = 0; i < places.size(); ++i) {
      if (i < parameters.size() && places[i] != parameters[i] && trouble.kind != Kind::Mixed)
        trouble = places[i].is_lost() ? places[i] : kUnknown;
      if (i >= parameters.size()) places[i] = moved(places[i], places[i].axis + 1);
    }
    if (trouble.is_lost()) std::ranges::fill(places, trouble);
    return places;
  }

  Places through_call(const Node& node, const Call& call) const {
    const Signature& callee = call.callee->signature();
    Places places(node.types.size(), kUnknown);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<int> axis = callee.inputs[i].row_axis;
      const bool is_single = axis && node.inputs[i].dim(*axis) == 1;
      if (at(node.inputs[i]) != (axis && !is_single ? Place{Kind::Rows, *axis} : Place())) return places;
    }
    for (size_t i = 0; i < places.size(); ++i) {
      if (const std::optional<int> axis = callee.outputs[i].row_axis) places[i] = {Kind::Rows, *axis};
    }
    return places;
  }

  Dim rows_;
  std::optional<Symbol> symbol_;
  std::map<Value, Place> places_;
  const Node* node_ = nullptr;
  bool binds_sizes_ = false;
};

// The first axis of each port on which it has this size.
RowAxes leading_axes(const std::vector<Port>& ports, const Dim& size) {
  RowAxes axes;
  for (const Port& port : ports)
    axes.push_back(port.type.rank() > 0 && port.type.shape[0] == size ? std::optional(0) : std::nullopt);
  return axes;
}

}  // namespace

Rows follow_rows(const Graph& graph, const RowAxes& inputs) {
  Dim count;
  Places parameters(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<int> axis = inputs[i]) {
      parameters[i] = {Kind::Rows, *axis};
      count = graph.signature.inputs[i].type.shape[*axis];
    }
  }
  Follower follower(count);
  const Places outputs = follower.follow(graph.body, parameters);
  Rows rows = {follower.binds_sizes() ? Rows::Verdict::Unknown : Rows::Verdict::Independent};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Place& place = outputs[i];
    if (place.kind == Kind::Mixed) return {Rows::Verdict::Mixed, place.mixer->origin};
    if (place.kind == Kind::Unknown) rows.verdict = Rows::Verdict::Unknown;
    const bool is_whole_axis = place.has_rows() && graph.body.results[i].dim(place.axis) == count;
    rows.outputs.push_back(is_whole_axis ? std::optional(place.axis) : std::nullopt);
  }
  return rows;
}

std::optional<RowAxes> follow_rows(const Node& node, const std::map<Value, int>& axes, const Dim& count) {
  Follower follower(count);
  RowAxes found;
  for (const Place& place : follower.follow(node, axes)) {
    if (place.is_lost() || follower.binds_sizes()) return std::nullopt;
    found.push_back(place.has_rows() ? std::optional(place.axis) : std::nullopt);
  }
  return found;
}

Rows single_row(const Signature& signature) { return {.outputs = leading_axes(signature.outputs, 1)}; }

void record_rows(Signature& signature, const RowAxes& inputs, const Rows& rows) {
  const bool are_independent = rows.verdict == Rows::Verdict::Independent;
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    signature.inputs[i].row_axis = are_independent ? inputs[i] : std::nullopt;
  for (size_t i = 0; i < signature.outputs.size(); ++i)
    signature.outputs[i].row_axis = are_independent ? rows.outputs[i] : std::nullopt;
}

void record_rows_of_calls(Graph& graph) {
  Signature& signature = graph.signature;
  const auto first =
      std::ranges::find_if(signature.inputs, [](const Port& port) { return port.type.rank() > 0; });
  if (first == signature.inputs.end()) return;
  const Dim count = first->type.shape[0];
  const RowAxes inputs = leading_axes(signature.inputs, count);
  Rows rows = count == 1 ? single_row(signature) : follow_rows(graph, inputs);
  // A model that is built for a sequence of one step has no row axis.
  for (const Node* node : graph.body.nodes) {
    const auto* call = node->as<Call>();
    if (call == nullptr || !call->callee->has_body() || count != 1) continue;
    const bool is_given_one =
        std::ranges::any_of(node->inputs, [](Value x) { return x.rank() > 0 && x.dim(0) == 1; });
    if (is_given_one && !contains(call->callee->signature().inputs, 0, &Port::row_axis))
      rows.verdict = Rows::Verdict::Unknown;
  }
  record_rows(signature, inputs, rows);
}

}  // namespace mlpk::ir
