#include "packager/ops/recurrent.h"

#include "packager/import/onnx/named_activation.h"
#include "packager/import/onnx/quantization.h"

namespace mlpk::import {

namespace {

// The positions of the inputs, which the operators share as far as each has them.
constexpr int kWeights = 1;
constexpr int kRecurrentWeights = 2;
constexpr int kBias = 3;
constexpr int kLengths = 4;
constexpr int kFirstState = 5;
constexpr int kPeepholes = 7;
constexpr int kFirstScale = 8;

using Mapping = std::function<Value(Value)>;

// What RNN, GRU and LSTM have in common: directions, layouts, activations, biases and states.
class Layer {
 public:
  Layer(Context& c, int gates, const std::vector<std::string>& default_activations, bool quantized = false)
      : c_(c),
        b_(c.builder()),
        quantized_(quantized),
        batch_first_(c.flag_attr("layout")),
        direction_(c.choice_attr("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        hidden_(c.input(kRecurrentWeights, 3).dim(quantized ? 1 : 2)),
        width_(hidden_ * gates) {
    if (c.has_attr("hidden_size"))
      b_.require_eq(hidden_, c.int_attr("hidden_size"), "R's size and hidden_size");
    for (const int index : {kWeights, kRecurrentWeights}) {
      b_.require_eq(c.input(index, 3).dim(quantized ? 2 : 1), width_,
                    "the sizes of the weights and the gates");
    }
    if (c.has_input(kBias))
      b_.require_eq(c.input(kBias, 2).dim(1), width_ * 2, "the sizes of B and the gates");
    c.ignore_attr("output_sequence");  // before opset 7: only says whether the first output may be left out
    read_activations(default_activations);
  }

  const Dim& hidden() const { return hidden_; }

  // An input's part for the current direction, or an absent Value.
  Value part(Value whole, int axis = 0) const {
    if (!whole) return {};
    if (whole.rank() == 0) fail("expected an axis of directions, found {}", to_string(whole.type()));
    b_.require_eq(whole.dim(axis), directions_, "an input's size and the number of directions");
    return b_.squeeze(b_.slice(whole, axis, current_, 1), axis);
  }

  Value matrix(int index) const { return b_.transpose(part(c_.input(index)), {1, 0}); }

  // Multiplies by the input weights or the recurrent ones.
  Mapping product(int index) const {
    Builder& b = b_;
    if (!quantized_) return [&b, weights = matrix(index)](Value x) { return b.matmul(x, weights); };
    const int scale = kFirstScale + 2 * (index - kWeights);
    const ops::Quantized weights = {part(c_.input(index)),
                                    {part(c_.input(scale)), part(zero_point(c_, scale + 1))}};
    return
        [&b, weights](Value x) { return ops::quantized_matmul(b, ops::quantize_dynamically(b, x), weights); };
  }

  // The cell's activation at this position, after any clipping.
  Value activate(size_t position, Value x, bool clipped = true) const {
    if (clipped && c_.has_attr("clip")) x = b_.clamp(x, -c_.float_attr("clip"), c_.float_attr("clip"));
    return activations_[current_ * activations_.size() / directions_ + position](x);
  }

  Value share(Value x, int gate) const { return ops::gate_share(b_, x, gate, hidden_); }

  Value recurrent_bias() const { return b_.slice(part(c_.input(kBias)), 0, width_, width_); }

  // The recurrent bias is added to the input product, except for its last `withheld` elements.
  void run(int states, const Dim& withheld, const std::function<ops::Cell()>& make_cell) {
    const Value x = batch_first_ ? b_.transpose(c_.input(0, 3), {1, 0, 2}) : c_.input(0, 3);
    const int direction_axis = batch_first_ ? 1 : 0;
    std::vector<Values> results(1 + states);
    for (current_ = 0; current_ < directions_; ++current_) {
      Value products = product(kWeights)(x);
      if (c_.has_input(kBias)) {
        const Value shared =
            b_.pad(b_.slice(recurrent_bias(), 0, 0, width_ - withheld), {0}, {withheld}, 0.0);
        products = b_.add(products, b_.add(b_.slice(part(c_.input(kBias)), 0, 0, width_), shared));
      }
      const Shape state_shape = {x.dim(1), hidden_};
      Values initial;
      for (int index = kFirstState; index < kFirstState + states; ++index) {
        initial.push_back(c_.has_input(index)
                              ? b_.broadcast(part(c_.input(index, 3), direction_axis), state_shape)
                              : b_.full(x.dtype(), state_shape, 0));
      }
      const bool backwards = direction_ == "reverse" || current_ == 1;
      const ops::Recurrence last =
          ops::run_cell(b_, make_cell(), products, initial, lengths(x.dim(0)), backwards);
      results[0].push_back(b_.unsqueeze(last.outputs, 1));
      for (int i = 0; i < states; ++i) results[1 + i].push_back(b_.unsqueeze(last.states[i], direction_axis));
    }
    const Value outputs = b_.concat(results[0], 1);
    c_.output(batch_first_ ? b_.move_axis(outputs, 2, 0) : outputs);
    for (int i = 1; i <= states; ++i) c_.output(i, b_.concat(results[i], direction_axis));
  }

 private:
  void read_activations(const std::vector<std::string>& defaults) {
    std::vector<std::string> names = c_.strings_attr("activations", {});
    const size_t needed = defaults.size() * directions_;
    if (names.empty()) {
      for (int i = 0; i < directions_; ++i) names.insert(names.end(), defaults.begin(), defaults.end());
    }
    // RNN's default lists two whatever the direction, and exporters write that out.
    if (needed == 1 && names.size() == 2) names.pop_back();
    if (names.size() != needed) fail("activations has {} names; expected {}", names.size(), needed);
    const std::vector<float> alphas = c_.floats_attr("activation_alpha", {});
    const std::vector<float> betas = c_.floats_attr("activation_beta", {});
    ActivationParameters parameters = {{alphas.begin(), alphas.end()}, {betas.begin(), betas.end()}};
    for (const std::string& name : names) activations_.push_back(named_activation(b_, name, parameters));
  }

  // Absent if every sequence is known to be whole, as in exports that fill the input from the shape.
  Value lengths(const Dim& steps) const {
    if (!c_.has_input(kLengths)) return {};
    const auto known = c_.known().sizes(c_.input(kLengths, 1));
    return known && *known == std::vector(known->size(), steps) ? Value() : c_.input(kLengths);
  }

  Context& c_;
  Builder& b_;
  bool quantized_;  // the weights are 8-bit, and stored transposed
  bool batch_first_;
  std::string direction_;
  int directions_;
  int current_ = 0;
  Dim hidden_;
  Dim width_;  // of all gates
  std::vector<Mapping> activations_;
};

void rnn(Context& c) {
  Layer layer(c, 1, {"Tanh"});
  layer.run(1, 0, [&] {
    return [&, recurrence = layer.product(kRecurrentWeights)](Value product, const Values& states) {
      return Values{layer.activate(0, c.builder().add(recurrence(states[0]), product))};
    };
  });
}

// Gates in the order update, reset, candidate.
void gru(Context& c) {
  Builder& b = c.builder();
  Layer layer(c, 3, {"Sigmoid", "Tanh"});
  const Dim& hidden = layer.hidden();
  const bool reset_after = c.flag_attr("linear_before_reset");
  layer.run(1, reset_after ? hidden : 0, [&] {
    Value candidate_bias;
    if (reset_after && c.has_input(kBias)) candidate_bias = layer.share(layer.recurrent_bias(), 2);
    const Value weights = layer.matrix(kRecurrentWeights);
    // Where the reset gate comes before the candidate's product, that product has to wait for it.
    const Value first_weights = reset_after ? weights : b.slice(weights, 1, 0, hidden * 2);
    const Value late_weights = reset_after ? Value() : layer.share(weights, 2);
    return [=, &b, &layer](Value product, const Values& states) {
      const Value previous = states[0];
      const Value recurrent = b.matmul(previous, first_weights);
      const auto gate = [&](int position) {
        const Value from_input = layer.share(product, position);
        return layer.activate(0, b.add(from_input, layer.share(recurrent, position)));
      };
      const Value update = gate(0);
      const Value reset = gate(1);
      Value recalled =
          late_weights ? b.matmul(b.mul(reset, previous), late_weights) : layer.share(recurrent, 2);
      if (candidate_bias) recalled = b.add(recalled, candidate_bias);
      if (reset_after) recalled = b.mul(reset, recalled);
      const Value candidate = layer.activate(1, b.add(layer.share(product, 2), recalled));
      const Value fresh = b.mul(b.sub(1.0, update), candidate);
      return Values{b.add(fresh, b.mul(update, previous))};
    };
  });
}

// Gates in the order input, output, forget, candidate. The states are the output and the memory.
void run_lstm(Context& c, bool quantized) {
  Builder& b = c.builder();
  Layer layer(c, 4, {"Sigmoid", "Tanh", "Tanh"}, quantized);
  layer.run(2, 0, [&] {
    const Mapping recurrence = layer.product(kRecurrentWeights);
    const Value peepholes = layer.part(c.optional_input(kPeepholes));
    return [&, recurrence, peepholes](Value product, const Values& states) {
      const Value sums = b.add(recurrence(states[0]), product);
      const auto gate = [&](int position, Value memory) {
        Value sum = layer.share(sums, position);
        if (peepholes) sum = b.add(sum, b.mul(layer.share(peepholes, position), memory));
        return layer.activate(0, sum);
      };
      const Value input = gate(0, states[1]);
      const Value forget = c.flag_attr("input_forget") ? b.sub(1.0, input) : gate(2, states[1]);
      const Value written = b.mul(input, layer.activate(1, layer.share(sums, 3)));
      const Value memory = b.add(b.mul(forget, states[1]), written);
      const Value output = gate(1, memory);
      return Values{b.mul(output, layer.activate(2, memory, /*clipped=*/false)), memory};
    };
  });
}

}  // namespace

std::vector<Operator> recurrent_operators() {
  return {
      Operator("RNN", rnn),
      Operator("GRU", gru),
      Operator("LSTM", [](Context& c) { run_lstm(c, false); }),
      Operator("DynamicQuantizeLSTM", [](Context& c) { run_lstm(c, true); }).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
