// Branches, loops and resource variables. A region gives the variables that it assigns as further results.
#include <algorithm>

#include "packager/import/counting.h"
#include "packager/import/tflite/context.h"
#include "packager/import/tflite/variables.h"

namespace mlpk::import::lite {
namespace {

using Data = std::vector<Datum>;

// What a branch or a loop hands on: its tensors that are no resources, and then the variables.
class Carried {
 public:
  Carried(const Context& c, std::initializer_list<int> subgraphs) : translation_(c.translation()) {
    std::set<std::string> assigned;
    for (const int subgraph : subgraphs) {
      for (const auto& [name, use] : survey(translation_, subgraph).variables) {
        if (use.assigned) assigned.insert(name);
      }
    }
    for (const Datum& datum : c.data()) assigned.insert(datum.variable);
    for (const auto& [name, value] : translation_.variables) {
      translation_.budget.spend_on_bytes(sizeof(Datum) + name.size());
      if (assigned.contains(name)) variables_.push_back(name);
    }
  }

  Values pack(const Data& data) const {
    Values values;
    for (const Datum& datum : data) {
      if (datum.value) values.push_back(datum.value);
    }
    for (const std::string& name : variables_) values.push_back(translation_.variables.at(name));
    return values;
  }

  // The inverse, from `values[first]` on, for data that is laid out like `data`.
  Data unpack(Data data, const Values& values, size_t first = 0) const {
    for (Datum& datum : data) {
      if (datum.value) datum.value = values.at(first++);
    }
    for (const std::string& name : variables_) translation_.variables[name] = values.at(first++);
    return data;
  }

 private:
  Translation& translation_;
  std::vector<std::string> variables_;
};

// Puts the variables back when a region ends, however it does: the values within it are not seen outside.
class VariablesKept {
 public:
  explicit VariablesKept(Translation& translation)
      : translation_(translation), before_(translation.variables) {}
  VariablesKept(const VariablesKept&) = delete;
  VariablesKept& operator=(const VariablesKept&) = delete;
  ~VariablesKept() { translation_.variables.swap(before_); }

 private:
  Translation& translation_;
  std::map<std::string, Value> before_;
};

void give(Context& c, const Data& results) {
  for (int i = 0; i < std::ssize(results); ++i) c.output(results[i], i);
}

Value as_condition(Builder& b, Value value) {
  if (!value || value.dtype() != DType::Bool || value.type().size() != 1)
    fail("its condition must be one bool");
  return b.reshape(value, {});
}

void branch(Context& c) {
  Builder& b = c.builder();
  const Value condition = as_condition(b, c.input(0));
  const Data arguments(c.data().begin() + 1, c.data().end());
  const int then_subgraph = c.options().integer("then_subgraph_index");
  const int else_subgraph = c.options().integer("else_subgraph_index");
  const Carried carried(c, {then_subgraph, else_subgraph});
  Data results;
  const auto region = [&](int subgraph) {
    const VariablesKept kept(c.translation());
    return b.region({}, [&](const Values& /*parameters*/) {
      results = import_subgraph(c.translation(), subgraph, arguments);
      return carried.pack(results);
    });
  };
  ir::Region then_region = region(then_subgraph);
  const Data then_results = results;
  ir::Region else_region = region(else_subgraph);
  if (!std::ranges::equal(then_results, results, {}, &Datum::variable, &Datum::variable))
    fail("its branches must give the same resource variables");
  const auto same_type = [](Value left, Value right) { return left.type() == right.type(); };
  if (!std::ranges::equal(then_region.results, else_region.results, same_type)) {
    fail("its branches must give the same types and shapes");
  }
  give(c, carried.unpack(results, b.if_else(condition, std::move(then_region), std::move(else_region))));
}

Values values_of(const Data& data) { return mapped<Value>(data, &Datum::value); }

// The condition runs once before the loop, and then at the end of each trip, unless it only counts.
void loop(Context& c) {
  Builder& b = c.builder();
  Translation& translation = c.translation();
  const int condition = c.options().integer("cond_subgraph_index");
  const int body = c.options().integer("body_subgraph_index");
  const Carried carried(c, {condition, body});
  const auto holds = [&](const Data& data) {
    const Data results = import_subgraph(translation, condition, data);
    return as_condition(b, results.size() == 1 ? results[0].value : Value());
  };
  Counting counting(translation, values_of(c.data()));
  counting.guess([&] {
    const VariablesKept kept(translation);
    return values_of(import_subgraph(translation, body, c.data()));
  });

  counting.until_confirmed([&] {
    std::optional<Counting::Trips> trips;
    // A condition that reads a variable would be judged by the variable's first value.
    if (counting.has_counter() && survey(translation, condition).variables.empty() &&
        std::ranges::all_of(c.data(), [](const Datum& datum) { return datum.variable.empty(); }))
      trips = counting.trips_while(
          [&](const Dim&, const Values& now) { return holds(with_values(c.data(), now)); });
    const std::optional<Dim> limit = trips ? std::optional(trips->count) : std::nullopt;
    const bool is_counted = trips && trips->is_exact;

    const auto one_trip = [&](const Values& parameters) {
      const VariablesKept kept(translation);
      const Dim trip = counting.has_counter() ? counting.bind_trip(parameters[0], limit) : 0;
      const Data given = carried.unpack(c.data(), parameters, 1);
      const Data next =
          import_subgraph(translation, body, with_values(given, counting.at(trip, values_of(given))));
      const auto alike = [](const Datum& left, const Datum& right) {
        return left.variable == right.variable && (!left.value || right.value);
      };
      if (!std::ranges::equal(c.data(), next, alike))
        fail("its body must keep the type and shape of each tensor");
      counting.confirm(trip, values_of(next));
      const Value again = is_counted ? b.scalar(DType::Bool, 1) : holds(next);
      Values results = carried.pack(next);
      results.insert(results.begin(), again);
      return results;
    };
    const Value first = is_counted ? b.scalar(DType::Bool, 1) : holds(c.data());
    const Values results =
        b.loop(b.size(is_counted ? *limit : INT64_MAX), first, carried.pack(c.data()), 0, one_trip);
    give(c, carried.unpack(c.data(), results, 1));
  });
}

// It names a fused operator, and holds a subgraph that means the same.
void composite(Context& c) {
  give(c, import_subgraph(c.translation(), c.options().integer("decomposition_subgraph_index"), c.data()));
}

// Its subgraph has run at build time, and has given the variables their first values.
void call_once(Context& /*c*/) {}

void var_handle(Context& c) { c.output({{}, resource_name(c.node())}, 0); }

const std::string& variable_of(const Context& c) {
  if (!c.has(0) || c.data()[0].variable.empty()) fail("its first input must be a resource variable");
  return c.data()[0].variable;
}

void read_variable(Context& c) {
  const auto held = c.translation().variables.find(variable_of(c));
  if (held == c.translation().variables.end()) fail("it reads a variable that has no value");
  c.output(held->second);
}

void assign_variable(Context& c) {
  const Value value = c.input(1);
  Value& held = c.translation().variables.try_emplace(variable_of(c), value).first->second;
  if (held.type() != value.type()) {
    fail("it assigns {} to a variable of {}, but state keeps its type and shape", to_string(value.type()),
         to_string(held.type()));
  }
  held = value;
}

}  // namespace

std::vector<Operator> control_operators() {
  return {
      Operator("ASSIGN_VARIABLE", assign_variable).moves().limit("a variable keeps its shape"),
      Operator("CALL_ONCE", call_once).options("CallOnce").moves(),
      Operator("IF", branch).options("If").moves().limit("both branches give the same shapes"),
      Operator("READ_VARIABLE", read_variable).moves(),
      Operator("STABLEHLO_COMPOSITE", composite).options("StableHloComposite").moves(),
      Operator("VAR_HANDLE", var_handle).options("VarHandle").moves(),
      Operator("WHILE", loop).options("While").moves().limit("tensors keep their shapes"),
  };
}

}  // namespace mlpk::import::lite
