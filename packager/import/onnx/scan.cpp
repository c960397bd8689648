// Scan: a loop along an axis.
#include <algorithm>

#include "formats/base/unsupported.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/subgraph.h"

namespace mlpk::import {
namespace {

// Runs the body along axis 0 of each of `scanned`. Gives the last states, then the stacked rows.
Values scan_along_first_axis(Context& c, const Values& states, const Values& scanned) {
  Builder& b = c.builder();
  const onnx::Graph& body = c.graph_attr("body");
  const Dim length = scanned[0].dim(0);
  for (const Value input : scanned) b.require_eq(input.dim(0), length, "the lengths of the scanned inputs");
  const size_t outer_symbols = c.translation().mark().symbols;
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

std::vector<Operator> scan_operators() {
  return {
      Operator("Scan", batched_scan).since(8).until(8).type_sensitive().limit("without sequence_lens"),
      Operator("Scan", scan).since(9).type_sensitive(),
  };
}

}  // namespace mlpk::import
