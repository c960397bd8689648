// Quantised layers as calls of the routines in prelude/mlpk_quantized_shared.h. All that tells one layer
// from another is data in the weights.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "formats/base/checked.h"
#include "packager/kernels/quantized.h"
#include "packager/prelude/mlpk_quantized_layer.h"

namespace mlpk::kernels {
namespace {

using ir::QuantizedFilter;
using ir::Rounding;

constexpr const char* kHeader = "mlpk_quantized_shared.h";

template <class Record>
void append(std::vector<int32_t>& words, const Record& record) {
  const size_t start = words.size();
  words.resize(start + sizeof(record) / sizeof(int32_t));
  std::memcpy(&words[start], &record, sizeof(record));
}

// The routines compute on signed bytes.
int32_t offset_to_signed(DType dtype) { return dtype == DType::U8 ? -128 : 0; }

mlpk_qfactor factor(ir::Multiplier multiplier, int headroom = 0) {
  return {multiplier.mantissa, std::max(multiplier.shift, 0) + headroom, std::max(-multiplier.shift, 0)};
}

mlpk_qfactor factor(float scale) { return {std::bit_cast<int32_t>(scale), 0, 0}; }

// The factor for mlpk_qtwo_step_short, if that is exact for every sum that the channel can have.
std::optional<mlpk_qfactor> short_factor(const QuantizedFilter& filter, const ir::Requantization& output,
                                         int64_t channel) {
  constexpr int kLongestShift = 21;
  int64_t reach = 0;
  for (int64_t i = channel; i < filter.weights.size(); i += std::ssize(filter.bias))
    reach += int64_t{255} * std::abs(filter.weights.data<int8_t>()[i] - filter.weight_zero(channel));
  const int64_t bias = filter.bias[channel];
  const auto [mantissa, shift] = output.multiplier(channel);
  if (mantissa == 0) return mlpk_qfactor{0, 2 * output.zero + 1, 1};
  if (shift >= 0 || std::abs(bias) + reach > INT32_MAX) return std::nullopt;
  if (shift >= -kLongestShift && std::abs(bias) + reach < 1 << 30)
    return mlpk_qfactor{mantissa, (2 * output.zero + 1) * (1 << (-shift - 1)), -shift};

  // A channel that training has killed has a huge bias and a tiny scale, and often only one result.
  const auto stored = [&, mantissa = mantissa, shift = shift](int side) {
    const double high = std::ldexp(static_cast<double>((bias + side * reach) * mantissa), -31) + side;
    return std::clamp<double>(std::round(std::ldexp(high, shift)) + output.zero, output.low, output.high);
  };
  if (stored(-1) != stored(1)) return std::nullopt;
  return mlpk_qfactor{0, 2 * static_cast<int32_t>(stored(1)) + 1, 1};
}

// One for each channel, or one if they are all alike. Empty unless every channel has one.
std::vector<mlpk_qfactor> short_factors(const QuantizedFilter& filter, const ir::Requantization& output) {
  std::vector<mlpk_qfactor> factors;
  bool alike = true;
  for (int64_t channel = 0; channel < std::ssize(filter.bias); ++channel) {
    const std::optional<mlpk_qfactor> factor = short_factor(filter, output, channel);
    if (!factor) return {};
    factors.push_back(*factor);
    alike &= std::memcmp(&factors.front(), &factors.back(), sizeof(mlpk_qfactor)) == 0;
  }
  if (alike) factors.resize(1);
  return factors;
}

struct Finish {
  std::string routine;
  std::vector<mlpk_qfactor> factors;
};

Finish choose_finish(const QuantizedFilter& filter) {
  if (!filter.output) return {"mlpk_qfinish_sums"};
  const ir::Requantization& output = *filter.output;
  Finish finish;
  if (output.rounding == Rounding::NearestEven) {
    finish.routine = "mlpk_qfinish_nearest_even";
    for (const float scale : output.scales) finish.factors.push_back(factor(scale));
  } else if (finish.factors = short_factors(filter, output); !finish.factors.empty()) {
    finish.routine =
        output.low == -128 && output.high == 127 ? "mlpk_qfinish_saturated" : "mlpk_qfinish_short";
    if (output.low == -128 && output.high == 127 && output.zero == -128)
      finish.routine = "mlpk_qfinish_rectified";
  } else {
    finish.routine = "mlpk_qfinish_two_step";
    for (const ir::Multiplier multiplier : output.multipliers) finish.factors.push_back(factor(multiplier));
  }
  return finish;
}

mlpk_qaxis describe(const ir::FilterGeometry::Axis& axis) {
  const auto narrow = [](const Dim& size) { return static_cast<int32_t>(size.upper()); };
  return {narrow(axis.input),  narrow(axis.output),   narrow(axis.taps),
          narrow(axis.stride), narrow(axis.dilation), narrow(axis.before)};
}

mlpk_qlayer describe(const ir::Node& node, const Finish& finish) {
  const QuantizedFilter& filter = *node.as<ir::QuantizedConv>()->filter;
  const ir::FilterGeometry sizes = filter_geometry(node);
  const int64_t depth = filter.weights.size() / sizes.filters;
  mlpk_qlayer layer{describe(sizes.y), describe(sizes.x)};
  layer.channels = static_cast<int32_t>(sizes.channels);
  layer.filters = static_cast<int32_t>(sizes.filters);
  layer.depth = static_cast<int32_t>(filter.is_depthwise() ? depth : round_up(depth, MLPK_QSTEP));
  layer.fill = filter.zero;
  layer.flip = -offset_to_signed(node.inputs[0].dtype());
  layer.direct = static_cast<int32_t>(sizes.is_pointwise() && layer.flip == 0 && layer.depth == depth);
  layer.factor_step = static_cast<int32_t>(finish.factors.size() > 1);
  layer.output_bytes = static_cast<int32_t>(byte_size(node.types[0].dtype));
  if (filter.output) layer.range = {filter.output->zero, filter.output->low, filter.output->high};
  return layer;
}

Tensor interleaved_rows(const QuantizedFilter& filter, const mlpk_qlayer& layer) {
  Tensor packed = Tensor::zeros(DType::I8, {round_up(layer.filters, 2), layer.depth});
  for (int64_t i = 0; i < filter.weights.size(); ++i) {
    const int64_t k = i / layer.filters;
    const int64_t row = i % layer.filters;
    const int64_t piece = (row / 2 * (layer.depth / MLPK_QSTEP) + k / MLPK_QSTEP) * 2 + row % 2;
    packed.mutable_data<int8_t>()[piece * MLPK_QSTEP + k % MLPK_QSTEP] = filter.weights.data<int8_t>()[i];
  }
  if (filter.weights.dtype() != DType::I4) return packed;
  Tensor nibbles = Tensor::zeros(DType::I8, {packed.size() / 2});  // as mlpk_qunpack takes them
  for (int64_t i = 0; i < packed.size(); ++i)
    nibbles.mutable_data<uint8_t>()[i / 8 * 4 + i % 4] |= (packed.data<int8_t>()[i] + 8) << (i & 4);
  return nibbles;
}

Tensor grouped_taps(const QuantizedFilter& filter, const mlpk_qlayer& layer) {
  Tensor packed = Tensor::zeros(DType::I16, {round_up(layer.filters, MLPK_QGROUP), layer.depth});
  for (int64_t i = 0; i < filter.weights.size(); ++i) {
    const int64_t channel = i % layer.filters;
    const int64_t group = channel / MLPK_QGROUP * layer.depth + i / layer.filters;
    packed.set_int(group * MLPK_QGROUP + channel % MLPK_QGROUP,
                   filter.weights.as_int(i) - filter.weight_zero(channel));
  }
  return packed;
}

int64_t scratch_bytes(const mlpk_qlayer& layer, bool depthwise, const Dim& pixels) {
  constexpr int64_t kPointerBytes = 8;
  if (depthwise) return 2 * kPointerBytes * layer.depth + layer.channels;
  return int64_t{layer.depth} * ((layer.direct != 0 ? 0 : 2) + (pixels.upper() > 1 ? 4 : 0));
}

}  // namespace

void shared_quantized_conv(Kernel& kernel) {
  const ir::Node& node = kernel.anchor();
  const QuantizedFilter& filter = *node.as<ir::QuantizedConv>()->filter;
  const Finish finish = choose_finish(filter);
  const mlpk_qlayer layer = describe(node, finish);
  const Dim pixels = ir::product(std::span(node.types[0].shape).first(3));
  const Expr constants = kernel.constant("layer", [&] {
    std::vector<int32_t> words;
    append(words, layer);
    for (const int32_t bias : offset_biases(filter, -layer.flip, round_up(layer.filters, MLPK_QGROUP)))
      words.push_back(bias);
    for (const mlpk_qfactor& factor : finish.factors) append(words, factor);
    return words_tensor(words);
  });
  const Expr weights = kernel.constant("weights", [&] {
    return filter.is_depthwise() ? grouped_taps(filter, layer) : interleaved_rows(filter, layer);
  });
  kernel.include(kHeader);
  kernel.allow_aliasing();
  std::vector<Expr> arguments = {
      constants,
      weights,
      kir::named(DType::I32, finish.routine),
      kernel.memory(node.inputs[0]).pointer,
      kernel.result().pointer,
      pixels,
      kernel.scratch("work", DType::U8, scratch_bytes(layer, filter.is_depthwise(), pixels))};
  std::string routine = filter.is_depthwise() ? "mlpk_qdepthwise" : "mlpk_qconv";
  const bool has_nibbles = filter.weights.dtype() == DType::I4;
  if (!filter.is_depthwise() && (has_nibbles || !filter.weight_zeros.empty())) {
    const Expr none = kir::named(DType::I32, "NULL");
    routine += "_any";
    arguments.push_back(filter.weight_zeros.empty() ? none : kernel.constant("weight_zeros", [&] {
      return words_tensor(filter.weight_zeros);
    }));
    arguments.push_back(
        has_nibbles ? kernel.scratch("unpacked", DType::I8, int64_t{MLPK_QUNPACKED} * layer.depth) : none);
  }
  kernel.code().run(kir::call(kir::kVoid, routine, arguments));
}

void shared_quantized_add(Kernel& kernel) {
  const ir::Node& node = kernel.anchor();
  const auto& [terms, headroom, output] = *node.as<ir::QuantizedAdd>()->sum;
  const bool two_step = output.rounding == Rounding::TwoStep;
  const int32_t offset = offset_to_signed(output.dtype);
  mlpk_qsum sum{
      {}, {terms[0].zero + offset, terms[1].zero + offset}, -offset, {output.zero, output.low, output.high}};
  for (size_t i = 0; i < terms.size(); ++i)
    sum.factors[i] = two_step ? factor(terms[i].multiplier, headroom) : factor(terms[i].scale);
  sum.factors[2] = two_step ? factor(output.multiplier(0)) : factor(output.scale(0));
  std::vector<int32_t> words;
  append(words, sum);
  kernel.include(kHeader);
  kernel.allow_aliasing();
  kernel.code().run(kir::call(
      kir::kVoid, two_step ? "mlpk_qadd_two_step" : "mlpk_qadd_nearest_even",
      {kernel.constant("layer", [&] { return words_tensor(words); }), kernel.memory(node.inputs[0]).pointer,
       kernel.memory(node.inputs[1]).pointer, kernel.result().pointer, node.types[0].size()}));
}

}  // namespace mlpk::kernels
