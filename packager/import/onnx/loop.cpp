// Loop and Scan.
//
// A Loop stays a loop if its body keeps the shapes that it is given, or only appends to a sequence. One whose
// values grow otherwise, or that needs the trip's number at build time, is unrolled if its trips are known.
#include <algorithm>
#include <map>
#include <set>

#include "formats/base/model_limits.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/families.h"
#include "packager/import/onnx/schedule.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/subgraph.h"
#include "packager/import/onnx/unknown.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

// Exporters write a while loop with the largest integer as its count. A count above this is no bound.
constexpr int64_t kMaxTrips = INT32_MAX;

// Says why a body cannot be one region for all trips.
class Varies : public Error {
 public:
  using Error::Error;
};

// The carried sequences, by position, to which a body only appends one item, as `outputs.append(h)` does.
std::set<size_t> only_appended(const onnx::Graph& body, size_t carried) {
  std::map<std::string, int> readers;
  std::set<std::pair<std::string, std::string>> appends;
  for (const onnx::ValueInfo& output : body.outputs) ++readers[output.name];
  for (const onnx::Node& node : body.nodes) {
    for (const std::string& name : names_read(node)) ++readers[name];
    if (node.op_type == "SequenceInsert" && node.domain.empty() && node.inputs.size() == 2 &&
        node.outputs.size() == 1)
      appends.emplace(node.inputs[0], node.outputs[0]);
  }
  std::set<size_t> positions;
  for (size_t i = 0; i < carried; ++i) {
    const std::string& input = body.inputs[i + 2].name;
    const std::string& output = body.outputs[i + 1].name;
    if (appends.contains({input, output}) && readers[input] == 1 && readers[output] == 1) positions.insert(i);
  }
  return positions;
}

class LoopImport {
 public:
  explicit LoopImport(Context& c)
      : c_(c), b_(c.builder()), translation_(c.scope().translation()), body_(c.graph_attr("body")) {
    for (int index = 2; index < c.input_count(); ++index) initial_.push_back(c.datum(index));
    if (body_.outputs.size() < initial_.size() + 1 || body_.inputs.size() < initial_.size() + 2) {
      fail("it carries {} values, but its body has {} inputs and {} outputs", initial_.size(),
           body_.inputs.size(), body_.outputs.size());
    }
    only_appended_ = only_appended(body_, initial_.size());
    trips_ = c.has_input(0) ? b_.reshape(b_.cast(c.input(0), DType::I64), {}) : b_.size(INT64_MAX);
    go_on_ = c.has_input(1) ? c.input(1) : b_.scalar(DType::Bool, 1);
    if (const auto count = c.known().constant(trips_)) fixed_trips_ = count->as_int(0);
    const auto sizes = bounded_sizes(translation_, trips_);
    if (sizes && sizes->at(0).upper() <= kMaxTrips) limit_ = max(sizes->at(0), 0);
  }

  void import() {
    const Translation::Mark mark = translation_.mark();
    const bool may_unroll = fixed_trips_ && known_truth(c_, go_on_).has_value();
    try {
      keep(true);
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
      keep(false);
    } catch (const Varies& varies) {
      refuse(varies.what());
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    if (!fixed_trips_) {
      fail_unsupported("its input \"M\" must be known at build time, because {}{}", reason,
                       ways_to_know(translation_, trips_));
    }
    fail_unsupported(
        "{}, and whether it goes on is known only at the call\n"
        "  give the loop a fixed count and values of fixed shapes, or run it in the caller",
        reason);
  }

  size_t first_row() const { return 1 + initial_.size(); }

  // The body's output `index` becomes the node's output before it.
  bool is_wanted_row(size_t index) const { return c_.wants_output(static_cast<int>(index) - 1); }

  // A carried sequence that starts empty and only gains an item in each trip can be stacked like any row.
  bool is_collected(size_t carried) const {
    return initial_[carried].kind == Datum::Kind::Sequence && initial_[carried].items.empty() &&
           only_appended_.contains(carried);
  }

  std::vector<Datum> call_body(Value trip, std::vector<Datum> carried) const {
    carried.insert(carried.begin(), {trip, b_.reshape(b_.scalar(DType::Bool, 1), go_on_.shape())});
    std::vector<Datum> results = c_.call(body_, carried);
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

  void check_steady(const std::vector<Datum>& next, bool exactly) const {
    for (size_t i = 0; i < initial_.size(); ++i) {
      const auto same_size = [&](const Dim& a, const Dim& b) {
        return a == b || (!exactly && !known_lt(a, b) && !known_lt(b, a));
      };
      const auto same_shape = [&](Value x, Value y) {
        return std::ranges::equal(x.shape(), y.shape(), same_size);
      };
      if (!same_structure(initial_[i], next[i]) ||
          !std::ranges::equal(tensors_of({initial_[i]}), tensors_of({next[i]}), same_shape)) {
        throw Varies(fmt::format("a value changes from {} to {} in one trip", describe(initial_[i]),
                                 describe(next[i])));
      }
    }
  }

  // As a symbol, the trip's number lets x[i:i+1] keep a fixed shape.
  Value trip_number(Value parameter) const {
    if (!schedule(body_).used.contains(body_.inputs[0].name)) return parameter;
    return b_.size(
        b_.bind(parameter, "trip", 0, std::max<int64_t>(limit_ ? limit_->upper() - 1 : kMaxTrips, 0)));
  }

  Value checked_row(Value row, size_t outer_symbols) const {
    if (!limit_) throw Varies("it stacks a result from each trip");
    if (std::ranges::any_of(row.shape(),
                            [&](const Dim& size) { return uses_later_symbol(size, outer_symbols); })) {
      throw Varies(fmt::format("it stacks {}, whose shape may differ between trips", to_string(row.type())));
    }
    return row;
  }

  void keep(bool exactly) {
    const size_t outer_symbols = translation_.mark().symbols;
    const Values carried = tensors_of(initial_);
    bool runs_all_trips = known_truth(c_, go_on_).value_or(false);
    std::vector<size_t> stacked;  // the body's outputs that are rows
    const Values results =
        b_.loop(trips_, go_on_, carried, limit_.value_or(0), [&](const Values& parameters) {
          const Values current(parameters.begin() + 1, parameters.end());
          std::vector<Datum> outputs = call_body(trip_number(parameters[0]), with_tensors(initial_, current));
          Values rows;
          for (size_t i = 1; i < outputs.size(); ++i) {
            const bool is_row = i >= first_row();
            if (is_row ? !is_wanted_row(i) : !is_collected(i - 1)) continue;
            if (!is_row && outputs[i].items.size() != 1)
              throw Varies("a sequence does not gain one item in a trip");
            stacked.push_back(i);
            rows.push_back(checked_row(is_row ? outputs[i].value : outputs[i].items.at(0), outer_symbols));
            outputs[i].items.clear();
          }
          check_steady(carried_part(outputs), exactly);
          runs_all_trips = runs_all_trips && known_truth(c_, outputs[0].value).value_or(false);
          Values next = tensors_of(carried_part(outputs));
          next.insert(next.begin(), outputs[0].value);
          next.insert(next.end(), rows.begin(), rows.end());
          return next;
        });

    output_carried(with_tensors(initial_, Values(results.begin() + 1, results.end())));
    if (stacked.empty()) return;
    const Dim capacity = results.back().dim(0);
    const Dim made = runs_all_trips ? capacity : b_.bind(results[0], "trips", 0, capacity.upper());
    for (size_t k = 0; k < stacked.size(); ++k) {
      const Value rows = b_.slice(results[1 + carried.size() + k], 0, 0, made);
      c_.output(static_cast<int>(stacked[k]) - 1,
                stacked[k] < first_row() ? Datum::stack(rows) : Datum(rows));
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
      const std::vector<Datum> outputs = call_body(b_.size(trip), carried);
      go_on = outputs[0].value;
      carried = carried_part(outputs);
      for (size_t i = first_row(); i < outputs.size(); ++i) rows[i].push_back(outputs[i].value);
    }
    output_carried(carried);
    for (size_t i = first_row(); i < rows.size(); ++i) {
      if (!is_wanted_row(i)) continue;
      const DType dtype = dtype_from_number(body_.outputs[i].type.element_type).value_or(DType::F32);
      c_.output(static_cast<int>(i) - 1,
                rows[i].empty() ? b_.full(dtype, {0}, 0) : ops::stack(b_, rows[i], 0));
    }
    return true;
  }

  void output_carried(const std::vector<Datum>& carried) {
    for (int i = 0; i < std::ssize(carried); ++i) c_.output(i, carried[i]);
  }

  Context& c_;
  Builder& b_;
  Translation& translation_;
  const onnx::Graph& body_;
  std::vector<Datum> initial_;
  std::set<size_t> only_appended_;
  Value trips_;
  Value go_on_;
  std::optional<int64_t> fixed_trips_;
  std::optional<Dim> limit_;  // on the trips, if there is one
};

void loop(Context& c) { LoopImport(c).import(); }

// Runs the body along axis 0 of each of `scanned`. Gives the last states, then the stacked rows.
Values scan_along_first_axis(Context& c, const Values& states, const Values& scanned) {
  Builder& b = c.builder();
  const onnx::Graph& body = c.graph_attr("body");
  const Dim length = scanned[0].dim(0);
  for (const Value input : scanned) b.require_eq(input.dim(0), length, "the lengths of the scanned inputs");
  const size_t outer_symbols = c.scope().translation().mark().symbols;
  return b.repeat(length, states, [&](const Values& parameters) {
    std::vector<Datum> arguments(parameters.begin() + 1, parameters.end());
    for (const Value input : scanned) arguments.emplace_back(b.take(input, parameters[0], 0));
    Values results;
    for (const Datum& output : call_expecting(c, body, arguments, c.output_count())) {
      const auto is_loose = [&](const Dim& size) { return uses_later_symbol(size, outer_symbols); };
      if (output.kind != Datum::Kind::Tensor ||
          (results.size() >= states.size() && std::ranges::any_of(output.value.shape(), is_loose))) {
        fail("its body must give tensors of the same shape in each trip, but gives {}", describe(output));
      }
      results.push_back(output.value);
    }
    return results;
  });
}

// The number of states, which come before the scanned inputs.
int count_states(Context& c, int inputs) {
  const int64_t scanned = c.int_attr("num_scan_inputs");
  if (scanned < 1 || scanned > inputs || inputs - scanned > c.output_count()) {
    fail("num_scan_inputs is {}, but it has {} inputs and {} outputs", scanned, inputs, c.output_count());
  }
  return inputs - static_cast<int>(scanned);
}

void scan(Context& c) {
  Builder& b = c.builder();
  Values states = c.inputs();
  const int state_count = count_states(c, c.input_count());
  Values scanned = c.inputs(state_count);
  states.resize(state_count);
  const Ints input_axes = c.counted_ints_attr("scan_input_axes", scanned.size(), 0);
  const Ints input_directions = c.counted_ints_attr("scan_input_directions", scanned.size(), 0);
  const Ints output_axes = c.counted_ints_attr("scan_output_axes", c.output_count() - state_count, 0);
  const Ints output_directions = c.counted_ints_attr("scan_output_directions", output_axes.size(), 0);
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = b.move_axis(scanned[i], ir::normalize_axis(input_axes[i], scanned[i].rank()), 0);
    if (input_directions[i] != 0) scanned[i] = b.reverse(scanned[i], 0);
  }
  const Values results = scan_along_first_axis(c, states, scanned);
  for (int i = 0; i < c.output_count(); ++i) {
    Value result = results[i];
    if (i >= state_count) {
      if (output_directions[i - state_count] != 0) result = b.reverse(result, 0);
      result = b.move_axis(result, 0, ir::normalize_axis(output_axes[i - state_count], result.rank()));
    }
    c.output(i, result);
  }
}

// In opset 8 every input has a batch axis in front, and is scanned along the next.
void batched_scan(Context& c) {
  Builder& b = c.builder();
  if (c.has_input(0))
    throw Unsupported("its input \"sequence_lens\" is not supported\n  convert the model to opset 9");
  const Values inputs = c.inputs(1);
  const size_t state_count = count_states(c, static_cast<int>(inputs.size()));
  const Ints directions = c.counted_ints_attr("directions", inputs.size() - state_count, 0);
  if (inputs.back().rank() < 2)
    fail("it scans {}, which has no batch and time axes", to_string(inputs.back().type()));
  const Values results = b.repeat(inputs.back().dim(0), {}, [&](const Values& parameters) {
    Values states;
    Values scanned;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value item = b.take(inputs[i], parameters[0], 0);
      if (i < state_count) {
        states.push_back(item);
      } else {
        ir::normalize_axis(0, item.rank());
        scanned.push_back(directions[i - state_count] != 0 ? b.reverse(item, 0) : item);
      }
    }
    return scan_along_first_axis(c, states, scanned);
  });
  for (int i = 0; i < c.output_count(); ++i) c.output(i, results[i]);
}

}  // namespace

std::vector<Operator> loop_operators() {
  return {
      Operator("Loop", loop)
          .type_sensitive()
          .limit(
              "one that stacks results needs a bound on its trips; one whose values grow needs their number"),
      Operator("Scan", batched_scan).since(8).until(8).type_sensitive().limit("without sequence_lens"),
      Operator("Scan", scan).since(9).type_sensitive(),
  };
}

}  // namespace mlpk::import
