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
  std::vector<int32_t> bias_changes;  // for each factor, or none
};

// mlpk_qtwo_step_short divides x * mantissa + 2^30 + extra * 2^31 by 2^(31 + shift). Only the high word of a
// product is cheap, so the low word of the rounding goes into x: some power of two times the mantissa has
// just that low word.
Finish rectified(const std::vector<mlpk_qfactor>& factors) {
  Finish finish{"mlpk_qfinish_rectified"};
  for (const auto& [mantissa, extra, shift] : factors) {
    const int64_t rounding = (int64_t{2} * extra + 1) * (1 << 30);
    int64_t change = mantissa == 0 ? 0 : (1 << 30) >> std::countr_zero(static_cast<uint32_t>(mantissa));
    if (static_cast<uint32_t>(rounding - change * mantissa) != 0) change = -change;
    finish.factors.push_back(
        {mantissa, static_cast<int32_t>((rounding - change * mantissa) >> 32), shift - 1});
    finish.bias_changes.push_back(static_cast<int32_t>(change));
  }
  return finish;
}

Finish choose_finish(const QuantizedFilter& filter) {
  if (!filter.output) return {"mlpk_qfinish_sums"};
  const ir::Requantization& output = *filter.output;
  const bool saturates = output.high - output.low == 255;
  const std::string range = saturates ? fmt::format("_{}", name(output.dtype)) : "";
  Finish finish;
  if (output.rounding == Rounding::NearestEven) {
    finish.routine = "mlpk_qfinish_nearest_even" + range;
    for (const float scale : output.scales) finish.factors.push_back(factor(scale));
  } else if (finish.factors = short_factors(filter, output); !finish.factors.empty()) {
    if (range == "_i8" && output.zero == output.low) return rectified(finish.factors);
    finish.routine = range == "_i8" ? "mlpk_qfinish_short_i8" : "mlpk_qfinish_short";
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
  layer.depth = static_cast<int32_t>(round_up(depth, filter.is_depthwise() ? 2 : MLPK_QSTEP));
  layer.fill = filter.zero;
  layer.flip = -offset_to_signed(node.inputs[0].dtype());
  layer.direct = static_cast<int32_t>(sizes.is_pointwise() && layer.flip == 0 && layer.depth == depth);
  layer.factor_step = static_cast<int32_t>(finish.factors.size() > 1);
  layer.output_bytes = static_cast<int32_t>(byte_size(node.types[0].dtype));
  if (filter.output) layer.range = {filter.output->zero, filter.output->low, filter.output->high};
  return layer;
}

std::vector<int32_t> biases(const QuantizedFilter& filter, const mlpk_qlayer& layer, const Finish& finish) {
  std::vector<int32_t> all =
      offset_biases(filter, filter.is_depthwise() ? 0 : -layer.flip, round_up(layer.filters, MLPK_QGROUP));
  for (int64_t i = 0; i < layer.filters && !finish.bias_changes.empty(); ++i)
    all[i] = static_cast<int32_t>(int64_t{all[i]} + finish.bias_changes[i * layer.factor_step]);
  return all;
}

// Nibbles are as mlpk_qunpack takes them.
Tensor paired_filters(const QuantizedFilter& filter, const mlpk_qlayer& layer,
                      const std::vector<int32_t>& biases) {
  const bool has_nibbles = filter.weights.dtype() == DType::I4;
  const int64_t pitch = MLPK_QBIAS_BYTES + int64_t{layer.depth} * (has_nibbles ? 1 : 2);
  Tensor packed = Tensor::zeros(DType::I8, {ceil_div(int64_t{layer.filters}, 2), pitch});
  for (int64_t first = 0; first < layer.filters; first += 2) {
    uint8_t* const pair = packed.mutable_data<uint8_t>() + first / 2 * pitch;
    std::memcpy(pair, &biases[first], MLPK_QBIAS_BYTES);
    for (int64_t i = 0; i < int64_t{2} * layer.depth; ++i) {
      const int64_t source = i / 2 * layer.filters + first + i % 2;
      const int weight = first + i % 2 < layer.filters && source < filter.weights.size()
                             ? filter.weights.data<int8_t>()[source]
                             : 0;
      pair[MLPK_QBIAS_BYTES + (has_nibbles ? i / 8 * 4 + i % 4 : i)] |=
          has_nibbles ? (weight + 8) << (i & 4) : weight;
    }
  }
  return packed;
}

Tensor grouped_taps(const QuantizedFilter& filter, const mlpk_qlayer& layer,
                    const std::vector<int32_t>& biases) {
  const int64_t pitch = int64_t{2 + layer.depth} * MLPK_QGROUP;
  Tensor packed = Tensor::zeros(DType::I16, {std::ssize(biases) / MLPK_QGROUP, pitch});
  for (int64_t first = 0; first < layer.filters; first += MLPK_QGROUP)
    std::memcpy(packed.mutable_data<int16_t>() + first / MLPK_QGROUP * pitch, &biases[first],
                MLPK_QGROUP * sizeof(int32_t));
  for (int64_t i = 0; i < filter.weights.size(); ++i) {
    const int64_t channel = i % layer.filters;
    const int64_t tap = i / layer.filters;
    packed.set_int(
        channel / MLPK_QGROUP * pitch + ((1 + tap / 2) * MLPK_QGROUP + channel % MLPK_QGROUP) * 2 + tap % 2,
        filter.weights.as_int(i) - filter.weight_zero(channel));
  }
  return packed;
}

// Adds the arguments that only mlpk_qconv or mlpk_qconv_any takes, and gives the name of the one that fits.
std::string convolution_routine(Kernel& kernel, const mlpk_qlayer& layer, int64_t pixels,
                                std::vector<Expr>& arguments) {
  const QuantizedFilter& filter = *kernel.anchor().as<ir::QuantizedConv>()->filter;
  const Expr none = kir::named(DType::I32, "NULL");
  const int64_t depth = layer.depth;
  arguments.push_back(kernel.scratch(
      "columns", DType::I16, pixels > 1 ? MLPK_QPIXELS * depth : std::min<int64_t>(depth, MLPK_QPIECE)));
  arguments.push_back(
      layer.direct != 0 ? none
                        : kernel.scratch("rows", DType::I8, std::min<int64_t>(pixels, MLPK_QPIXELS) * depth));
  const bool has_nibbles = filter.weights.dtype() == DType::I4;
  if (!has_nibbles && filter.weight_zeros.empty()) return "mlpk_qconv";
  arguments.push_back(filter.weight_zeros.empty() ? none : kernel.constant("weight_zeros", [&] {
    return words_tensor(filter.weight_zeros);
  }));
  arguments.push_back(
      has_nibbles ? kernel.scratch("unpacked", DType::I8, MLPK_QUNPACKED * (depth + MLPK_QBIAS_BYTES / 2))
                  : none);
  return "mlpk_qconv_any";
}

}  // namespace

void shared_quantized_conv(Kernel& kernel) {
  const ir::Node& node = kernel.anchor();
  const QuantizedFilter& filter = *node.as<ir::QuantizedConv>()->filter;
  const Finish finish = choose_finish(filter);
  const mlpk_qlayer layer = describe(node, finish);
  const Kernel::Lines pixels = kernel.positions(3);
  const Expr constants = kernel.constant("layer", [&] {
    std::vector<int32_t> words;
    append(words, layer);
    for (const mlpk_qfactor& factor : finish.factors) append(words, factor);
    return words_tensor(words);
  });
  const Expr weights = kernel.constant("weights", [&] {
    return (filter.is_depthwise() ? grouped_taps : paired_filters)(filter, layer,
                                                                   biases(filter, layer, finish));
  });
  kernel.include(kHeader);
  std::vector<Expr> arguments = {constants,
                                 weights,
                                 kir::named(DType::I32, finish.routine),
                                 kernel.memory(node.inputs[0]).pointer,
                                 kernel.result().pointer,
                                 pixels.first,
                                 pixels.count};
  std::string routine = "mlpk_qdepthwise";
  if (filter.is_depthwise()) {
    constexpr int64_t kPointerBytes = 8;
    arguments.push_back(
        kernel.scratch("taps", DType::U8, MLPK_QPIXELS * kPointerBytes * (layer.depth + 1) + layer.channels));
  } else {
    routine = convolution_routine(kernel, layer, pixels.count.upper(), arguments);
  }
  kernel.code().when(less(Expr(Dim(0)), pixels.count), [&] { kernel.code().run(routine, arguments); });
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
  const Kernel::Lines elements = kernel.positions(node.types[0].rank());
  const auto start = [&](const Strided& tensor) { return kir::offset(tensor.pointer, elements.first); };
  kernel.code().run(
      two_step ? "mlpk_qadd_two_step" : "mlpk_qadd_nearest_even",
      {kernel.constant("layer", [&] { return words_tensor(words); }), start(kernel.memory(node.inputs[0])),
       start(kernel.memory(node.inputs[1])), start(kernel.result()), elements.count});
}

}  // namespace mlpk::kernels
