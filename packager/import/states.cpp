#include "packager/import/states.h"

#include <algorithm>
#include <map>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "packager/ir/append.h"

namespace mlpk::import {
namespace {

using Names = std::vector<std::string>;

bool has(const std::string& name, std::string_view word) { return name.find(word) != std::string::npos; }

// "3.key" of "present.3.key"
std::string from_first_digit(const std::string& name) {
  return name.substr(std::min(name.find_first_of("0123456789"), name.size()));
}

// "present.*=past.*", if that gives just these pairs.
std::optional<StatePair> as_pattern(const std::vector<StatePair>& pairs, const Names& outputs) {
  const auto stem = [](const std::string& name) {
    return name.substr(0, name.size() - from_first_digit(name).size()) + "*";
  };
  const StatePair pattern = {stem(pairs[0].first), stem(pairs[0].second)};
  const bool fits = pairs.size() > 1 && std::ranges::is_permutation(expand_states({pattern}, outputs), pairs);
  return fits ? std::optional(pattern) : std::nullopt;
}

int find_port(const std::vector<ir::Port>& ports, const std::string& name) {
  const auto port = std::ranges::find(ports, name, &ir::Port::name);
  return port == ports.end() ? -1 : static_cast<int>(port - ports.begin());
}

// The output takes the input's shape, except on axes whose size only the state has: those may change.
void fit_state(ir::Builder& b, const ir::State& state) {
  ir::Graph& graph = b.graph();
  const ir::Port& input = graph.signature.inputs[state.input];
  ir::Port& output = graph.signature.outputs[state.output];
  const std::string what = fmt::format("for --state, output {}, {}, and input {}, {},", quote(output.name),
                                       to_string(output.type), quote(input.name), to_string(input.type));
  if (input.type.dtype != output.type.dtype || input.type.rank() != output.type.rank()) {
    fail("{} must have one type and rank", what);
  }
  ir::Shape shape = output.type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const ir::Dim& wanted = input.type.shape[axis];
    if (!wanted.is_constant() && !is_set_by_caller(graph.signature, wanted)) continue;
    if (known_lt(wanted, shape[axis]) || known_lt(shape[axis], wanted)) {
      fail(
          "{} differ on axis {}\n  for state that grows, give that axis of the input a range that starts at "
          "0",
          what, axis);
    }
    b.require_eq(shape[axis], wanted, "the sizes of a state");
    shape[axis] = wanted;
  }
  ir::Value& result = graph.body.results[state.output];
  result = b.reshape(result, shape);
  output.type = result.type();
}

}  // namespace

std::vector<StatePair> expand_states(const std::vector<StatePair>& pairs, const Names& outputs) {
  std::vector<StatePair> all;
  for (const auto& [output, input] : pairs) {
    const size_t count = all.size();
    const size_t star = output.find('*');
    const bool is_pattern = star != std::string::npos && !contains(outputs, output);
    if (is_pattern && (std::ranges::count(output, '*') > 1 || std::ranges::count(input, '*') != 1))
      fail("--state takes one * on each side, as in 'present.*=past.*', but has {}",
           quote(output + "=" + input));
    for (const std::string& name : is_pattern ? outputs : Names()) {
      if (name.size() < output.size() - 1 || !name.starts_with(output.substr(0, star)) ||
          !name.ends_with(output.substr(star + 1)))
        continue;
      all.emplace_back(
          name, std::string(input).replace(input.find('*'), 1, name, star, name.size() + 1 - output.size()));
    }
    if (all.size() == count) all.emplace_back(output, input);
  }
  return all;
}

std::vector<StatePair> likely_states(const Names& outputs, const Names& inputs) {
  std::multimap<std::string, std::string> pasts;
  for (const std::string& input : inputs) {
    if (has(input, "past")) pasts.emplace(from_first_digit(input), input);
  }
  std::vector<StatePair> pairs;
  for (const std::string& output : outputs) {
    if (has(output, "present") && pasts.count(from_first_digit(output)) == 1)
      pairs.emplace_back(output, pasts.find(from_first_digit(output))->second);
  }
  return pairs;
}

std::vector<StatePair> likely_states(const ir::Graph& graph) {
  const ir::Signature& signature = graph.signature;
  std::vector<StatePair> pairs = likely_states(names_of(signature.outputs), names_of(signature.inputs));
  const auto add = [&](const ir::Port& output, const ir::Port& input) {
    if (!contains(pairs, output.name, &StatePair::first) && !contains(pairs, input.name, &StatePair::second))
      pairs.emplace_back(output.name, input.name);
  };
  for (const ir::Append& append : find_appends(graph)) {
    const ir::Value cache = graph.body.parameters[append.input];
    // A cache has heads, positions and a width, and what it gets has been computed.
    if (append.node != nullptr && cache.rank() >= 3 &&
        !behind_views(append.added).is<ir::Parameter, ir::Constant>() &&
        (append.node->is<ir::Scatter>() || !cache.dim(append.node->as<ir::Concat>()->axis).is_constant()))
      add(signature.outputs[append.output], signature.inputs[append.input]);
  }
  for (const ir::Port& input : signature.inputs) {
    if (!has(input.name, "state") && !has(input.name, "cache")) continue;
    for (const ir::Port& output : signature.outputs) {
      if (output.type == input.type && has(output.name, input.name)) add(output, input);
    }
  }
  return pairs;
}

std::string suggest_states(const std::vector<StatePair>& pairs, const Names& outputs) {
  const std::optional<StatePair> pattern = as_pattern(pairs, outputs);
  const std::string flags = joined(pattern ? std::vector{*pattern} : pairs, " ", [&](const StatePair& pair) {
    return fmt::format(fmt::runtime(pattern ? "--state '{}={}'" : "--state {}={}"), printable(pair.first),
                       printable(pair.second));
  });
  return fmt::format("{} for the next call\n  to keep {} in the instance, add {}",
                     pairs.size() == 1 ? "an output looks like state"
                                       : fmt::format("{} outputs look like state", pairs.size()),
                     pairs.size() == 1 ? "it" : "them", flags);
}

void connect_states(ir::Builder& b, const std::vector<StatePair>& pairs) {
  ir::Signature& signature = b.graph().signature;
  for (const auto& [output, input] : pairs) {
    const ir::State state = {find_port(signature.inputs, input), find_port(signature.outputs, output)};
    if (state.input < 0 || state.output < 0) continue;
    for (const ir::State& other : signature.states) {
      if (other.input == state.input) fail("--state names the input {} twice", quote(input));
      if (other.output == state.output) fail("--state names the output {} twice", quote(output));
    }
    if (signature.inputs[state.input].role != ir::Role::Numbers ||
        signature.outputs[state.output].role != ir::Role::Numbers)
      fail("--state names the input {}, but state cannot hold strings", quote(input));
    signature.states.push_back(state);
  }
  for (const ir::State& state : signature.states) fit_state(b, state);
}

}  // namespace mlpk::import
