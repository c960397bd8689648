#include "packager/ops/recurrent.h"

namespace mlpk::ops {

Value gate_share(Builder& b, Value x, int position, const Dim& hidden) {
  return b.slice(x, -1, hidden * position, hidden);
}

Cell gru_cell(Builder& b, const Gru& gru) {
  const Dim& hidden = gru.weights.dim(0);
  // Where the reset gate comes before the candidate's product, that product has to wait for it.
  const Value first_weights = gru.reset_after_product ? gru.weights : b.slice(gru.weights, 1, 0, hidden * 2);
  const Value late_weights = gru.reset_after_product ? Value() : gate_share(b, gru.weights, 2, hidden);
  return [&b, gru, hidden, first_weights, late_weights](Value product, const Values& states) {
    const Value previous = states[0];
    const Value recurrent = b.matmul(previous, first_weights);
    const auto gate = [&](int position) {
      const Value from_input = gate_share(b, product, position, hidden);
      return gru.gate(b.add(from_input, gate_share(b, recurrent, position, hidden)));
    };
    const Value update = gate(0);
    const Value reset = gate(1);
    Value recalled =
        late_weights ? b.matmul(b.mul(reset, previous), late_weights) : gate_share(b, recurrent, 2, hidden);
    if (gru.candidate_bias) recalled = b.add(recalled, gru.candidate_bias);
    if (gru.reset_after_product) recalled = b.mul(reset, recalled);
    const Value candidate = gru.candidate(b.add(gate_share(b, product, 2, hidden), recalled));
    const Value fresh = b.mul(b.sub(1.0, update), candidate);
    return Values{b.add(fresh, b.mul(update, previous))};
  };
}

Cell lstm_cell(Builder& b, const Lstm& lstm) {
  return [&b, lstm](Value product, const Values& states) {
    const Dim& hidden = states[0].dim(1);
    const Value sums = b.add(lstm.recurrence(states[0]), product);
    const auto gate = [&](int position, Value memory) {
      Value sum = gate_share(b, sums, position, hidden);
      if (lstm.peepholes) sum = b.add(sum, b.mul(gate_share(b, lstm.peepholes, position, hidden), memory));
      return lstm.gate(sum);
    };
    const Value input = gate(0, states[1]);
    const Value forget = lstm.coupled ? b.sub(1.0, input) : gate(2, states[1]);
    const Value written = b.mul(input, lstm.candidate(gate_share(b, sums, 3, hidden)));
    const Value memory = b.add(b.mul(forget, states[1]), written);
    const Value output = gate(1, memory);
    return Values{b.mul(output, lstm.output(memory)), memory};
  };
}

Recurrence run_cell(Builder& b, const Cell& cell, Value products, const Values& states, Value lengths,
                    bool backwards) {
  const Dim& steps = products.dim(0);
  if (lengths) lengths = b.unsqueeze(b.cast(lengths, DType::I64), 1);

  // Gives the next states, then the output. Going backwards, a short sequence waits for its last element.
  const auto step = [&](Value time, Value product, const Values& before) {
    Values after = cell(product, before);
    Value output = after[0];
    if (lengths) {
      const Value running = b.lt(time, lengths);
      output = b.select(running, output, 0.0);
      for (size_t i = 0; i < after.size(); ++i) after[i] = b.select(running, after[i], before[i]);
    }
    after.push_back(output);
    return after;
  };

  Values results;
  if (steps == 1) {
    results = step(b.size(0), b.squeeze(products, 0), states);
    results.back() = b.unsqueeze(results.back(), 0);
  } else {
    results = b.repeat(steps, states, [&](const Values& parameters) {
      const Value time = backwards ? b.sub(b.size(steps - 1), parameters[0]) : parameters[0];
      return step(time, b.take(products, time, 0), Values(parameters.begin() + 1, parameters.end()));
    });
    if (backwards) results.back() = b.reverse(results.back(), 0);
  }
  const Value outputs = results.back();
  results.pop_back();
  if (lengths) {
    for (Value& state : results) state = b.select(b.gt(lengths, 0.0), state, 0.0);
  }
  return {outputs, results};
}

}  // namespace mlpk::ops
