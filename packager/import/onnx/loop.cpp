// A Loop stays a loop if its body keeps the shapes that it is given, or only appends to a sequence or a
// tensor. One whose values grow otherwise is unrolled if its trips are known.
#include <algorithm>
#include <map>

#include "formats/base/model_limits.h"
#include "formats/base/unsupported.h"
#include "packager/import/counting.h"
#include "packager/import/onnx/schedule.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/subgraph.h"
#include "packager/import/onnx/unknown.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

// Says why a body cannot be one region for all trips.
class Varies : public Error {
 public:
  using Error::Error;
};

// By position, the carried values to which a body only appends, as `outputs.append(h)` and `cat([outputs,
// h])` do. Each has the node that appends.
std::map<size_t, const onnx::Node*> only_appended(const onnx::Graph& body, size_t carried) {
  std::map<std::string, int> readers;
  std::map<std::pair<std::string, std::string>, const onnx::Node*> appends;
  std::map<std::string, std::string>
      casts;  // by operand. A carried value keeps its type, so one does nothing.
  for (const onnx::ValueInfo& output : body.outputs) ++readers[output.name];
  for (const onnx::Node& node : body.nodes) {
    for (const std::string& name : names_read(node)) ++readers[name];
    if ((node.op_type == "Cast" || node.op_type == "Identity") && node.inputs.size() == 1 &&
        node.outputs.size() == 1)
      casts[node.inputs[0]] = node.outputs[0];
    if ((node.op_type == "SequenceInsert" || node.op_type == "Concat") && node.domain.empty() &&
        node.inputs.size() == 2 && node.inputs[0] != node.inputs[1] && node.outputs.size() == 1)
      appends[{node.inputs[0], node.outputs[0]}] = &node;
  }
  std::map<size_t, const onnx::Node*> positions;
  for (size_t i = 0; i < carried; ++i) {
    const std::string& given = body.inputs[i + 2].name;
    const std::string& input = readers[given] == 1 && casts.contains(given) ? casts.at(given) : given;
    const std::string& output = body.outputs[i + 1].name;
    if (appends.contains({input, output}) && readers[input] == 1 && readers[output] == 1)
      positions[i] = appends.at({input, output});
  }
  return positions;
}

// A result of each trip, on its way out of the loop.
struct Stacked {
  size_t output = 0;        // of the body
  std::optional<int> axis;  // along which it is appended to a tensor
  bool is_ragged = false;   // its length there differs between trips, and is stacked after it
};

std::vector<Datum> carried_inputs(const Context& c) {
  std::vector<Datum> initial;
  for (int index = 2; index < c.input_count(); ++index) initial.push_back(c.datum(index));
  return initial;
}

Values plain_tensors(const std::vector<Datum>& data) {
  return mapped<Value>(data,
                       [](const Datum& x) { return x.kind == Datum::Kind::Tensor ? x.value : Value(); });
}

class LoopImport {
 public:
  explicit LoopImport(Context& c)
      : c_(c),
        b_(c.builder()),
        translation_(c.translation()),
        body_(c.graph_attr("body")),
        initial_(carried_inputs(c)),
        counting_(translation_, plain_tensors(initial_)) {
    if (body_.outputs.size() < initial_.size() + 1 || body_.inputs.size() < initial_.size() + 2) {
      fail("it carries {} values, but its body has {} inputs and {} outputs", initial_.size(),
           body_.inputs.size(), body_.outputs.size());
    }
    only_appended_ = only_appended(body_, initial_.size());
    trips_ = c.has_input(0) ? b_.reshape(b_.cast(c.input(0), DType::I64), {}) : b_.size(INT64_MAX);
    go_on_ = c.has_input(1) ? c.input(1) : b_.scalar(DType::Bool, 1);
    if (const auto count = c.known().constant(trips_)) fixed_trips_ = count->as_int(0);
    const std::optional<eval::Known::Range> range = c.known().range(trips_);
    if (range && range->max <= kMaxTrips) {
      const std::optional<Dim> formula = translation_.data_sizes.formula(trips_);
      given_limit_ = formula ? max(*formula, 0)
                             : b_.bind(b_.max(trips_, 0.0), "size", 0, std::max<int64_t>(range->max, 0));
    }
    counting_.guess([&] { return plain_tensors(carried_part(call_body(body_, b_.size(0), initial_))); });
  }

  void import() {
    const Translation::Mark mark = translation_.mark();
    const bool may_unroll = fixed_trips_ && known_truth(c_, go_on_).has_value();
    try {
      counting_.until_confirmed([&] { keep(true); });
      return;
    } catch (const Varies&) {
      translation_.return_to(mark);
    } catch (const Blocked&) {
      if (!may_unroll) throw;
      translation_.return_to(mark);
    }
    if (may_unroll && unroll_if_known()) return;

    // Sizes that only might change are then checked at the call. Any other obstacle is reported.
    try {
      counting_.until_confirmed([&] { keep(false); });
    } catch (const Varies& varies) {
      refuse(varies.what());
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    if (!fixed_trips_) {
      fail_unsupported("its input \"M\" must be known at build time, because {}{}{}", reason,
                       ways_to_know(translation_, trips_),
                       lacks_bound_ ? DataSizes::ask_for_bound(bound_name()) : "");
    }
    if (lacks_bound_)
      fail_unsupported("{}, and its trips have no bound{}", reason, DataSizes::ask_for_bound(bound_name()));
    fail_unsupported(
        "{}, and whether it goes on is known only at the call\n"
        "  give the loop a fixed count and values of fixed shapes, or run it in the caller",
        reason);
  }

  const std::string& bound_name() const {
    return c_.has_input(0) && !fixed_trips_ ? c_.input_name(0) : c_.output_name(0);
  }

  size_t first_row() const { return 1 + initial_.size(); }

  // The body's output `index` becomes the node's output before it.
  bool is_wanted_row(size_t index) const { return c_.wants_output(static_cast<int>(index) - 1); }

  // A carried sequence that starts empty and only gains an item in each trip can be stacked like any row.
  bool is_collected(size_t carried) const {
    return initial_[carried].kind == Datum::Kind::Sequence && initial_[carried].items.empty() &&
           only_appended_.contains(carried);
  }

  // The axis along which a carried tensor only grows.
  std::optional<int> appended_axis(size_t carried) const {
    if (initial_[carried].kind != Datum::Kind::Tensor || !only_appended_.contains(carried))
      return std::nullopt;
    const onnx::Attribute* axis = find_named(only_appended_.at(carried)->attributes, "axis");
    const auto* number = axis != nullptr ? std::get_if<int64_t>(&axis->value) : nullptr;
    return number != nullptr ? std::optional(ir::normalize_axis(*number, initial_[carried].value.rank()))
                             : std::nullopt;
  }

  std::vector<Datum> call_body(const onnx::Graph& body, Value trip, std::vector<Datum> carried) const {
    carried.insert(carried.begin(), {trip, b_.reshape(b_.scalar(DType::Bool, 1), go_on_.shape())});
    std::vector<Datum> results = c_.scope().call(body, carried);
    for (size_t i = 0; i < results.size(); ++i) {
      if ((i == 0 || i >= first_row()) && results[i].kind != Datum::Kind::Tensor) {
        fail("its body's output {} must be a tensor of numbers, but is {}", i, describe(results[i]));
      }
    }
    return results;
  }

  std::vector<Datum> carried_part(const std::vector<Datum>& results) const {
    return {results.begin() + 1, results.begin() + static_cast<ptrdiff_t>(first_row())};
  }

  void check_steady(const Datum& before, const Datum& after, bool exactly) const {
    const auto same_size = [&](const Dim& a, const Dim& b) {
      return a == b || (!exactly && !known_lt(a, b) && !known_lt(b, a));
    };
    const auto same_shape = [&](Value x, Value y) {
      return std::ranges::equal(x.shape(), y.shape(), same_size);
    };
    if (!same_structure(before, after) ||
        !std::ranges::equal(tensors_of({before}), tensors_of({after}), same_shape))
      throw Varies(
          fmt::format("a value changes from {} to {} in one trip", describe(before), describe(after)));
  }

  // The body's condition decides on the next trip. Where it would have decided the first as the node's own
  // does, counting from one trip earlier gives the simplest formula.
  void count_trips() {
    limit_ = given_limit_;
    is_counted_ = false;
    const auto is_tensor = [](const Datum& x) { return x.kind == Datum::Kind::Tensor; };
    const bool uses_trip = schedule(body_).used.contains(body_.inputs[0].name);
    if ((!counting_.has_counter() && (limit_ || !uses_trip)) || !std::ranges::all_of(initial_, is_tensor))
      return;
    onnx::Graph condition = body_;
    condition.outputs.resize(1);
    const auto holds = [&](const Dim& trip, const Values& carried) {
      return call_body(condition, b_.size(trip), {carried.begin(), carried.end()})[0].value;
    };
    const std::optional<Counting::Trips> early = counting_.trips_while(holds, -1);
    if (!early) return;
    const std::optional<Dim> starts = translation_.data_sizes.formula(b_.cast(go_on_, DType::I64));
    const Dim count =
        starts == min(early->count, 1) ? early->count : starts.value_or(1) * max(early->count, 1);
    const bool is_unlimited = fixed_trips_.value_or(0) >= count.upper();
    limit_ = given_limit_ ? min(*given_limit_, count) : count;
    is_counted_ = early->is_exact && starts && (given_limit_ || is_unlimited);
  }

  bool stacks_anything() const {
    for (size_t i = 1; i < body_.outputs.size(); ++i) {
      if (i < first_row() ? is_collected(i - 1) || appended_axis(i - 1) : is_wanted_row(i)) return true;
    }
    return false;
  }

  // Adds what a trip gives for the body's output `index` to the rows.
  Stacked add_row(size_t index, Datum& output, size_t outer_symbols, Values& rows) {
    Stacked stacked = {index, index < first_row() ? appended_axis(index - 1) : std::nullopt};
    if (index < first_row() && !stacked.axis && output.items.size() != 1)
      throw Varies("a sequence does not gain one item in a trip");
    Value row = output.value ? output.value : output.items[0];
    const auto is_loose = [&](const Dim& size) { return uses_later_symbol(size, outer_symbols); };
    Value length;
    if (const std::optional<int> axis = stacked.axis) {
      Shape shape = initial_[index - 1].value.shape();
      const bool is_empty = shape[*axis] == 0;  // and so fits any rows
      if (is_empty && std::ranges::none_of(row.shape(), is_loose)) shape = row.shape();
      if (row.rank() != std::ssize(shape)) throw Varies("a value changes its rank in one trip");
      shape[*axis] = row.dim(*axis);
      for (int other = 0; other < row.rank(); ++other)
        b_.require_eq(row.dim(other), shape[other], "the other axes of concatenated tensors");
      row = b_.move_axis(b_.reshape(row, shape), *axis, 0);
      if (stacked.is_ragged = is_loose(row.dim(0)); stacked.is_ragged) {
        length = b_.sizes({row.dim(0)});
        row = ops::pad_with(b_, row, 0, 0, row.dim(0).upper() - row.dim(0));
      }
    }
    if (std::ranges::any_of(row.shape(), is_loose))
      throw Varies(fmt::format("it stacks {}, whose shape may differ between trips", to_string(row.type())));
    rows.push_back(row);
    if (length) rows.push_back(length);
    return stacked;
  }

  Value appended(Value start, int axis, Value rows, Value lengths) const {
    Shape shape(rows.shape().begin() + 1, rows.shape().end());
    shape[0] = shape[0] * rows.dim(0);
    Value joined = b_.reshape(rows, shape);
    if (lengths) joined = b_.take(joined, b_.nonzero(b_.flatten(b_.lt(b_.iota(rows.dim(1)), lengths))), 0);
    return b_.concat({start, b_.move_axis(joined, 0, axis)}, axis);
  }

  void keep(bool exactly) {
    count_trips();
    const size_t outer_symbols = translation_.mark().symbols;
    // A loop that passes the user's bound fails, where one that reaches its own limit ends.
    std::optional<Dim> capacity = limit_;
    if (const auto bound = translation_.data_sizes.bound_for(bound_name());
        bound && !limit_ && stacks_anything())
      capacity = *bound;
    if (lacks_bound_ = !capacity && stacks_anything(); lacks_bound_)
      throw Varies("it stacks a result from each trip");

    // What stays is not carried, and what is appended to starts empty in each trip.
    std::vector<Datum> starts = initial_;
    std::vector<Datum> carried = initial_;
    for (size_t i = 0; i < initial_.size(); ++i) {
      if (const std::optional<int> axis = appended_axis(i))
        starts[i] = b_.slice(initial_[i].value, *axis, 0, 0);
      if (counting_.stays(i) || appended_axis(i)) carried[i] = Datum();
    }
    const auto filled = [&](const Values& tensors, const std::vector<Datum>& others) {
      std::vector<Datum> all = with_tensors(carried, {tensors.begin() + 1, tensors.end()});
      for (size_t i = 0; i < all.size(); ++i) {
        if (carried[i].kind == Datum::Kind::Absent) all[i] = others[i];
      }
      return all;
    };

    bool runs_all_trips = is_counted_ || known_truth(c_, go_on_).value_or(false);
    std::vector<Stacked> stacked;
    const auto one_trip = [&](const Values& parameters) {
      const bool needs_trip = counting_.has_counter() || schedule(body_).used.contains(body_.inputs[0].name);
      const Dim trip = needs_trip ? counting_.bind_trip(parameters[0], capacity) : 0;
      const std::vector<Datum> current = filled(parameters, starts);
      std::vector<Datum> outputs =
          call_body(body_, b_.size(trip), with_values(current, counting_.at(trip, plain_tensors(current))));
      counting_.confirm(trip, plain_tensors(carried_part(outputs)));
      Values rows;
      for (size_t i = 1; i < outputs.size(); ++i) {
        const bool is_row = i >= first_row();
        if (is_row ? is_wanted_row(i) : is_collected(i - 1) || appended_axis(i - 1)) {
          stacked.push_back(add_row(i, outputs[i], outer_symbols, rows));
          outputs[i].items.clear();
        }
        if (is_row) continue;
        if (carried[i - 1].kind == Datum::Kind::Absent) outputs[i] = Datum();
        check_steady(carried[i - 1], outputs[i], exactly);
      }
      if (is_counted_) outputs[0] = b_.scalar(DType::Bool, 1);
      runs_all_trips = runs_all_trips && known_truth(c_, outputs[0].value).value_or(false);
      Values next = tensors_of(carried_part(outputs));
      next.insert(next.begin(), outputs[0].value);
      next.insert(next.end(), rows.begin(), rows.end());
      return next;
    };
    const Values tensors = tensors_of(carried);
    const Values results =
        is_counted_ ? b_.loop(b_.size(*limit_), b_.scalar(DType::Bool, 1), tensors, *limit_, one_trip)
                    : b_.loop(trips_, go_on_, tensors, capacity.value_or(0), one_trip);

    output_all(c_, filled(results, initial_));
    if (stacked.empty()) return;
    const Dim made = runs_all_trips && limit_ && (is_counted_ || limit_ == given_limit_)
                         ? *limit_
                         : b_.bind(results[0], "trips", 0, capacity.value_or(0).upper());
    size_t position = 1 + tensors.size();
    for (const auto& [output, axis, is_ragged] : stacked) {
      const Value rows = b_.slice(results[position++], 0, 0, made);
      const Value lengths = is_ragged ? b_.slice(results[position++], 0, 0, made) : Value();
      Datum result = output < first_row() ? Datum::stack(rows) : Datum(rows);
      if (axis) result = appended(initial_[output - 1].value, *axis, rows, lengths);
      c_.output(static_cast<int>(output) - 1, result);
    }
  }

  // Whether all trips could be decided. They are tried in a region first, which is dropped.
  bool unroll_if_known() {
    const Translation::Mark mark = translation_.mark();
    bool is_known = false;
    b_.region({}, [&](const Values&) {
      is_known = unroll();
      return Values();
    });
    translation_.return_to(mark);
    return is_known && unroll();
  }

  bool unroll() {
    std::vector<Datum> carried = initial_;
    std::vector<Values> rows(body_.outputs.size());
    Value go_on = go_on_;
    for (int64_t trip = 0; trip < fixed_trips_.value_or(0); ++trip) {
      const std::optional<bool> truth = known_truth(c_, go_on);
      if (!truth) return false;
      if (!*truth) break;
      if (trip == model_limits::kUnrolledTrips) {
        fail_unsupported("it has to be unrolled, but makes more than {} trips", model_limits::kUnrolledTrips);
      }
      const std::vector<Datum> outputs = call_body(body_, b_.size(trip), carried);
      go_on = outputs[0].value;
      carried = carried_part(outputs);
      for (size_t i = first_row(); i < outputs.size(); ++i) rows[i].push_back(outputs[i].value);
    }
    output_all(c_, carried);
    for (size_t i = first_row(); i < rows.size(); ++i) {
      if (!is_wanted_row(i)) continue;
      const DType dtype = dtype_from_number(body_.outputs[i].type.element_type).value_or(DType::F32);
      c_.output(static_cast<int>(i) - 1,
                rows[i].empty() ? b_.full(dtype, {0}, 0) : ops::stack(b_, rows[i], 0));
    }
    return true;
  }

  Context& c_;
  Builder& b_;
  Translation& translation_;
  const onnx::Graph& body_;
  std::vector<Datum> initial_;
  Counting counting_;
  std::map<size_t, const onnx::Node*> only_appended_;
  Value trips_;
  Value go_on_;
  std::optional<int64_t> fixed_trips_;
  std::optional<Dim> given_limit_;  // on the trips, from M
  std::optional<Dim> limit_;        // from the condition too
  bool is_counted_ = false;         // the condition ends the loop at that limit, and no sooner
  bool lacks_bound_ = false;
};

void loop(Context& c) { LoopImport(c).import(); }

}  // namespace

std::vector<Operator> loop_operators() {
  return {
      Operator("Loop", loop)
          .type_sensitive()
          .limit(
              "one that stacks or appends needs a bound on its trips; one whose values grow otherwise needs "
              "their number")};
}

}  // namespace mlpk::import
