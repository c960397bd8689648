#include "packager/ops/recurrent.h"

namespace mlpk::ops {

Value gate_share(Builder& b, Value x, int position, const Dim& hidden) {
  return b.slice(x, -1, hidden * position, hidden);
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
