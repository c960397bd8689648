// Layers that keep their state in variable tensors.
#include <cmath>

#include "packager/import/tflite/linear.h"
#include "packager/ops/fixed_point.h"
#include "packager/ops/recurrent.h"

namespace mlpk::import::lite {
namespace {

// The inputs of an LSTM. Those of the gates come in fours: input, forget, candidate, output.
enum : uint8_t {
  InputWeights = 1,
  RecurrentWeights = 5,
  Peepholes = 9,
  Biases = 12,
  Projection = 16,
  ProjectionBias,
  Hidden,
  Memory,
  Norms,
};
enum : uint8_t { InputGate, ForgetGate, Candidate, OutputGate, GateCount };

Value clipped(Builder& b, Value x, double limit) { return limit > 0 ? b.clamp(x, -limit, limit) : x; }

struct Layer {
  Value products;  // of the input at every step
  ops::Cell cell;
};

// Without an input gate, the forget gate's complement stands in for it.
Layer float_lstm(const Context& c, Value x, const Dim& units) {
  Builder& b = c.builder();
  const int first = c.has(InputWeights) ? InputGate : ForgetGate;
  const bool normalized = c.has(Norms + +ForgetGate);
  const auto joined = [&](int inputs, int rank) {
    Values parts;
    for (int gate = first; gate < GateCount; ++gate) {
      c.input(inputs + gate, rank);
      parts.push_back(c.real_weights(inputs + gate));
    }
    return b.move_axis(b.concat(parts, 0), 0, -1);
  };
  const Value products = b.matmul(x, joined(InputWeights, 2));
  const Value recurrent = joined(RecurrentWeights, 2);
  const Value biases = joined(Biases, 1);
  const Activation activation = activation_option(c);
  const auto cell = [=, &b, &c](Value product, const Values& states) {
    const Value sums = b.add(b.matmul(states[0], recurrent), product);
    const auto sum_of = [&](int gate, Value memory) {
      Value sum = ops::gate_share(b, sums, gate - first, units);
      const int peephole = Peepholes + std::min<int>(gate, Candidate);
      if (gate != Candidate && c.has(peephole)) sum = b.add(sum, b.mul(memory, c.real_weights(peephole)));
      if (!normalized) return sum;
      c.input(Norms + gate, 1);
      sum = b.normalize(sum, true, 1e-8);
      sum = b.mul(sum, c.real(Norms + gate));
      return b.add(sum, c.real(Biases + gate));
    };
    const Value forget = b.unary(Fn::Sigmoid, sum_of(ForgetGate, states[1]));
    const Value input =
        first == InputGate ? b.unary(Fn::Sigmoid, sum_of(InputGate, states[1])) : b.sub(1, forget);
    const Value written = b.mul(input, activate(b, sum_of(Candidate, {}), activation));
    const Value memory = clipped(b, b.add(b.mul(forget, states[1]), written), c.options().real("cell_clip"));
    const Value gate = b.unary(Fn::Sigmoid, sum_of(OutputGate, memory));
    Value output = b.mul(gate, activate(b, memory, activation));
    if (c.has(Projection)) {
      output = b.matmul(output, b.transpose(c.real_weights(Projection), {1, 0}));
      if (c.has(ProjectionBias)) output = b.add(output, c.real(ProjectionBias));
      output = clipped(b, output, c.options().real("proj_clip"));
    }
    return Values{output, memory};
  };
  return {normalized ? products : b.add(products, biases), cell};
}

// To the type's whole range, with no zero point.
ops::Requantization to_integers(std::vector<Multiplier> multipliers, DType dtype = DType::I16) {
  const auto low = static_cast<int32_t>(min_value(dtype));
  return {std::move(multipliers), 0, low, static_cast<int32_t>(max_value(dtype)), dtype};
}

// All four gates' products as one, in int16 with 12 fractional bits. `source` is the input that x is like.
Value gate_products(const Context& c, Value x, int source, int weights, const Dim& units) {
  Builder& b = c.builder();
  check_list_length(units.upper());
  Values matrices;
  Values biases;
  std::vector<Multiplier> multipliers;
  for (int gate = 0; gate < GateCount; ++gate) {
    matrices.push_back(signed_integers(b, integers(c, weights + gate)));
    b.require_eq(c.input(weights + gate, 2).dim(0), units, "a gate's rows and the memory's size");
    if (source != Hidden) biases.push_back(b.reshape(c.input(Biases + gate), {units}));
    const double scale = static_cast<double>(c.affine(source).scale) * c.affine(weights + gate).scale;
    multipliers.insert(multipliers.end(), units.upper(), to_multiplier(std::ldexp(scale, 12)));
  }
  const Value matrix = b.concat(matrices, 0);
  return quantized_dense(c, {x, c.affine(source).zero}, {matrix},
                         biases.empty() ? Value() : b.concat(biases, 0), to_integers(multipliers));
}

// Gates have 15 fractional bits. The memory is int16, and its scale is a power of two.
Layer integer_lstm(const Context& c, Value x, const Dim& units) {
  Builder& b = c.builder();
  for (const int extra : {+Peepholes, Peepholes + 1, Peepholes + 2, +Projection, Norms + 1}) {
    if (c.has(extra)) fail("in integers, peepholes, projection and layer normalisation are not supported");
  }
  if (activation_option(c) != Activation::Tanh) fail("in integers, its activation must be TANH");
  if (c.input(Memory).dtype() != DType::I16) fail("its memory must be int16");
  const double memory_scale = c.affine(Memory).scale;
  const int memory_shift = 12 + static_cast<int>(std::lround(std::log2(memory_scale)));
  if (std::abs(memory_shift) > 14) fail("its memory's scale, {}, is out of range", memory_scale);
  const double limit = std::min<double>(c.options().real("cell_clip") / memory_scale, INT16_MAX);
  ops::Requantization to_hidden = to_output(c, {to_multiplier(std::ldexp(1, -30) / c.affine(Hidden).scale)});
  to_hidden.zero = c.affine(Hidden).zero;

  const auto cell = [=, &b, &c](Value product, const Values& states) {
    const auto wide = [&](Value value) { return b.cast(value, DType::I32); };
    const auto saturating_add = [&](Value left, Value right) {
      return b.clamp(b.apply(Fn::Add, {wide(left), wide(right)}), INT16_MIN, INT16_MAX);
    };
    const Value recalled = gate_products(c, states[0], Hidden, RecurrentWeights, units);
    const auto gate = [&](int position) {
      const Value given = ops::gate_share(b, product, position, units);
      const Value steps = b.mul(saturating_add(given, ops::gate_share(b, recalled, position, units)), 3);
      return wide((position == Candidate ? ops::fixed::tanh16 : ops::fixed::logistic16)(b, steps));
    };
    const Value kept = ops::requantize(b, b.apply(Fn::Mul, {gate(ForgetGate), wide(states[1])}),
                                       to_integers({to_multiplier(std::ldexp(1, -15))}));
    const Value written = ops::requantize(b, b.apply(Fn::Mul, {gate(InputGate), gate(Candidate)}),
                                          to_integers({to_multiplier(std::ldexp(1, -30) / memory_scale)}));
    const Value memory = clipped(b, saturating_add(kept, written), std::trunc(limit));
    Value steps = b.mul(memory, 3 << std::max(memory_shift, 0));
    if (memory_shift < 0)
      steps = b.apply(Fn::Shr, {b.add(steps, 1 << (-memory_shift - 1)), -static_cast<double>(memory_shift)});
    const Value output = b.apply(Fn::Mul, {wide(ops::fixed::tanh16(b, steps)), gate(OutputGate)});
    return Values{ops::requantize(b, output, to_hidden), b.cast(memory, DType::I16)};
  };
  return {gate_products(c, x, 0, InputWeights, units), cell};
}

void sequence_lstm(Context& c) {
  Builder& b = c.builder();
  if (c.options().flag("diagonal_recurrent_tensors")) fail("diagonal recurrent weights are not supported");
  const bool time_major = c.options().flag("time_major");
  const Dim batch = c.input(0, 3).dim(time_major ? 1 : 0);
  const Dim units = c.input(InputWeights + +OutputGate, 2).dim(0);
  const Values states = {
      b.reshape(c.input(Hidden), {batch, c.input(RecurrentWeights + +OutputGate, 2).dim(1)}),
      b.reshape(c.input(Memory), {batch, units})};
  const auto by_time = [&](Value x) { return time_major ? x : b.transpose(x, {1, 0, 2}); };
  const Layer layer = c.is_quantized() ? integer_lstm(c, by_time(c.input(0)), units)
                                       : float_lstm(c, by_time(c.real(0)), units);
  const ops::Recurrence result = ops::run_cell(b, layer.cell, layer.products, states, {}, false);
  c.update_variable(Hidden, result.states[0]);
  c.update_variable(Memory, result.states[1]);
  c.output(by_time(result.outputs));
}

// Each filter projects the input to one number, and weighs the last few of those.
// (input, feature weights, time weights, bias, state)
void svdf(Context& c) {
  constexpr int kState = 4;
  Builder& b = c.builder();
  const Dim batch = c.input(0, 2).dim(0);
  const Dim filters = c.input(1, 2).dim(0);
  const Dim memory = c.input(2, 2).dim(1);
  const Dim rank = c.positive_option("rank", "rank");
  const bool quantized = c.is_quantized();
  const auto ratio = [&](int left, int right, Affine result) {
    return to_multiplier(static_cast<double>(c.affine(left).scale) * c.affine(right).scale / result.scale);
  };

  const Value old = b.reshape(c.input(kState), {batch, filters, memory});
  Value features;
  if (quantized) {
    const DType dtype = integers(c, kState).stored.dtype();
    features = quantized_dense(c, integers(c, 0), integers(c, 1), {},
                               to_integers({ratio(0, 1, c.affine(kState))}, dtype));
    features = b.add(features, c.affine(kState).zero);
  } else {
    const Value x = c.real(0);
    features = b.matmul(x, b.transpose(c.real_weights(1), {1, 0}));
  }
  const Value state = b.concat({b.slice(old, 2, 1, memory - 1), b.unsqueeze(features, 2)}, 2);
  c.update_variable(kState, state);

  const Value history = quantized ? b.sub(b.cast(state, DType::I32), c.affine(kState).zero) : state;
  const Value terms = b.mul(history, quantized ? centred(c, 2) : c.real_weights(2));
  Value sums = b.reduce(Reduction::Sum, b.reshape(terms, {batch, floor_div(filters, rank), rank * memory}),
                        {2}, false);
  if (c.has(3)) sums = b.add(sums, c.input(3));
  // The integer kernels leave the activation to the output's range.
  const Activation activation = activation_option(c);
  c.output(quantized ? ops::requantize(b, sums, to_output(c, {ratio(kState, 2, c.output_affine())}))
                     : activate(b, sums, activation));
}

}  // namespace

std::vector<Operator> recurrent_operators() {
  return {
      Operator("SVDF", svdf).options("SVDF").integers(),
      Operator("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm)
          .options("UnidirectionalSequenceLSTM")
          .integers()
          .limit("no diagonal weights; in integers only the plain four gates"),
  };
}

}  // namespace mlpk::import::lite
