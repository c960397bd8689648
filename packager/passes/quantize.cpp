// Finds the quantised layers in ONNX's QDQ patterns and in its integer operators.
//
// It takes two steps. A contraction of bytes with constant weights, or of the same once dequantised, becomes
// a QuantizedConv that gives i32 sums. Then, where those sums reach a quantisation through nothing but views
// and constants for each channel, all of that becomes the layer's bias and requantisation:
//
//   quantize(relu(conv(dequantize(x), dequantize(w)) + bias))
//   -> quantize(relu(float(qconv(x)) * scales + bias))
//   -> qconv(x)
//
// It runs before constants are folded, while even the smallest weights are still bytes.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "formats/base/lists.h"
#include "packager/eval/known.h"
#include "packager/ops/quantized_layers.h"
#include "packager/ops/window.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

using Numbers = std::vector<double>;

// No layer is a longer chain of nodes, and following one from each of its users would be quadratic.
constexpr size_t kLongestChain = 64;

bool is_rearranged(Value value) {
  return value.is<ir::Transpose>() ||
         (value.is<ir::Reshape>() && value.type().size() == value.input(0).type().size());
}

// The phases of a transposed convolution are cut from its weights, and filled up with zeros.
bool is_cut(Value value) {
  const ir::Constant* fill = value.is<ir::Pad>() ? value.input(1).as<ir::Constant>() : nullptr;
  return value.is<ir::Slice>() || (fill != nullptr && fill->value.as_double(0) == 0);
}

// Repeats on `x` those of the steps, which run from last to first, that are views or cuts.
Value rearranged(Builder& b, Value x, const Values& steps) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (const auto* transpose = step->as<ir::Transpose>()) x = b.transpose(x, transpose->permutation);
    if (step->as<ir::Reshape>() != nullptr) x = b.reshape(x, step->shape());
    if (step->is<ir::Slice>()) x = b.one(step->node->op, {x}, {x.dtype(), step->shape()});
    if (step->is<ir::Pad>())
      x = b.one(step->node->op, {x, b.scalar(x.dtype(), 0)}, {x.dtype(), step->shape()});
  }
  return x;
}

// Where an axis of a view's input is in the view, or -1.
int axis_after(Value view, int axis) {
  if (const auto* transpose = view.as<ir::Transpose>()) return ir::inverse(transpose->permutation)[axis];
  if (!view.is<ir::Reshape>()) return -1;
  const auto inner = [](Value value, int first) {
    return ir::product(std::span(value.shape()).subspan(first + 1));
  };
  for (int i = view.rank() - 1; i >= 0; --i) {
    if (view.dim(i) == view.input(0).dim(axis) && inner(view, i) == inner(view.input(0), axis)) return i;
  }
  return -1;
}

// real = (stored - zero) * scale, and then some views. An absent zero is 0, and an absent scale 1.
struct Dequantized {
  Value stored;
  Value zero;
  Value scale;
  Values views;
  bool may_be_cut = false;  // among the views
};

std::optional<Dequantized> as_dequantized(Value value, bool may_be_cut = false) {
  Dequantized found{.may_be_cut = may_be_cut};
  const auto is_view = [&] { return is_rearranged(value) || (may_be_cut && is_cut(value)); };
  for (; is_view() && found.views.size() < kLongestChain; value = value.input(0))
    found.views.push_back(value);
  const ir::Shape& shape = value.shape();
  if (const auto* op = value.as<ir::Dequantize>(); op != nullptr && element_count(op->blocks) == 1) {
    found.stored = value.input(0);
    found.scale = value.input(1);
    if (value.node->inputs.size() > 2) found.zero = value.input(2);
  } else if (value.dtype() == DType::I16) {
    if (is(value, Fn::Sub)) found.zero = std::exchange(value, value.input(0)).input(1);
    if (!value.is<ir::Cast>()) return std::nullopt;
    found.stored = value.input(0);
  } else {
    found.stored = value;
  }
  const DType dtype = found.stored.dtype();
  if (!is_integer(dtype) || byte_size(dtype) > 1 || found.stored.shape() != shape) return std::nullopt;
  return found;
}

// The stored weights after their views. A padding's zeros are stored as their filters' zero points.
Value stored_filters(Builder& b, const Dequantized& weights, const Numbers& zeros) {
  if (!weights.zero || std::ranges::none_of(weights.views, &Value::is<ir::Pad>))
    return rearranged(b, weights.stored, weights.views);
  const DType dtype = weights.stored.dtype();
  const auto [least, most] = std::ranges::minmax(zeros);
  if (least < static_cast<double>(min_value(dtype)) || most > static_cast<double>(max_value(dtype)))
    return {};
  const Value centred = b.sub(b.cast(weights.stored, DType::I16), b.cast(weights.zero, DType::I16));
  const Value by_filter = b.constant(Tensor::from_doubles(DType::I16, {std::ssize(zeros)}, zeros));
  return b.cast(b.add(rearranged(b, centred, weights.views), by_filter), dtype);
}

// A zero point that is known only at the call, as a scalar of the stored type.
Value zero_at_call(Builder& b, const Dequantized& x) {
  Value zero = x.zero;
  while (zero.is<ir::Reshape>() || (zero.is<ir::Cast>() && zero.dtype() == DType::I16)) zero = zero.input(0);
  return zero.dtype() == x.stored.dtype() && zero.type().size() == 1 ? b.reshape(zero, {}) : Value();
}

Value filter_totals(Builder& b, const ir::QuantizedFilter& filter) {
  const int64_t filters = filter.weights.shape().back();
  ir::Ints totals(filters);
  for (int64_t i = 0; i < filter.weights.size(); ++i)
    totals[i % filters] += filter.weights.as_int(i) - filter.weight_zero(i % filters);
  return b.constant(Tensor::from_ints(DType::I32, {filters}, totals));
}

// Sums and biases both stay below this, so that together they fit an i32.
constexpr double kLargestSum = (1 << 30) - 1;

// Whether no bytes can take a filter's sum past that. Filters are on the last axis.
bool has_small_sums(const Tensor& weights, const Numbers& zeros) {
  const int64_t filters = weights.shape().back();
  if (weights.size() / filters <= static_cast<int64_t>(kLargestSum) / (255 * 510)) return true;
  Numbers sums(filters);
  for (int64_t i = 0; i < weights.size(); ++i)
    sums[i % filters] += std::fabs(weights.as_double(i) - zeros[i % zeros.size()]);
  return 255 * std::ranges::max(sums) <= kLargestSum;
}

// What happens to a layer's sums on the way to their rounding, for each channel.
struct Tail {
  std::vector<int32_t> bias;
  std::vector<float> scales;  // empty while the sums are integers
  float low = -HUGE_VALF;     // the bounds of the scaled sums
  float high = HUGE_VALF;
};

class Quantizer {
 public:
  explicit Quantizer(const Options& options) : known_(options.model_bytes), adds_(options.small_processor) {}
  Value operator()(Builder& b, const ir::Node& node, const Values& inputs) {
    if (node.is<ir::Conv, ir::MatMul>()) return contraction(b, node, inputs);
    if (const auto* op = node.as<ir::Quantize>())
      return quantization(b, inputs[0], op->affine, node.types[0].dtype);
    return {};
  }

 private:
  // The constant's element for each of `count` positions on an axis, if it varies along no other.
  std::optional<Numbers> along(Value value, int axis, int64_t count) {
    while (value.is<ir::Broadcast>()) value = value.input(0);
    const bool single = value.type().size() == 1;
    if (!single && (axis < 0 || value.type().size() != count || value.dim(axis) != count))
      return std::nullopt;
    const std::optional<Tensor> tensor = known_.constant(value);
    if (!tensor) return std::nullopt;
    return single ? Numbers(count, tensor->as_double(0)) : tensor->to_doubles();
  }

  std::optional<double> scalar(Value value, double absent = 0) {
    const std::optional<Numbers> numbers = value ? along(value, -1, 1) : Numbers{absent};
    return numbers && std::isfinite(numbers->front()) ? std::optional(numbers->front()) : std::nullopt;
  }

  std::optional<int32_t> zero_point(Value value) {
    const std::optional<double> zero = scalar(value);
    if (!zero || std::fabs(*zero) > 255 || *zero != std::round(*zero)) return std::nullopt;
    return static_cast<int32_t>(*zero);
  }

  // A parameter of the weights, for each position on their last axis.
  std::optional<Numbers> for_filters(Builder& b, const Dequantized& weights, Value parameter, double absent,
                                     const ir::Shape& shape) {
    const int64_t count = shape.back().upper();
    if (!parameter) return Numbers(count, absent);
    for (int axis = 0; axis < weights.stored.rank(); ++axis) {
      int last = axis;
      for (auto view = weights.views.rbegin(); view != weights.views.rend() && last >= 0; ++view)
        last = axis_after(*view, last);
      if (last == std::ssize(shape) - 1) return along(parameter, axis, count);
    }
    if (std::optional<Numbers> same = along(parameter, -1, count)) return same;
    return weights.may_be_cut ? followed(b, weights, parameter, count) : std::nullopt;
  }

  // The same where that axis joins phases or groups. The parameter's positions go through the views, counted
  // from 1, and each filter must then have only one of them beside its padding.
  std::optional<Numbers> followed(Builder& b, const Dequantized& weights, Value parameter, int64_t count) {
    const std::optional<Tensor> values = known_.constant(parameter);
    if (!values) return std::nullopt;
    ir::Ints positions(values->size());
    std::iota(positions.begin(), positions.end(), 1);
    const Value given = b.constant(Tensor::from_ints(DType::I32, values->shape(), positions));
    const std::optional<Tensor> moved =
        known_.constant(rearranged(b, b.broadcast(given, weights.stored.shape()), weights.views));
    if (!moved) return std::nullopt;
    ir::Ints found(count);
    for (int64_t i = 0; i < moved->size(); ++i) {
      const int64_t position = moved->as_int(i);
      if (position == 0) continue;
      const int64_t earlier = std::exchange(found[i % count], position);
      if (earlier != 0 && earlier != position) return std::nullopt;
    }
    return mapped<double>(found,
                          [&](int64_t one) { return values->as_double(std::max<int64_t>(one - 1, 0)); });
  }

  // `zero` is absent unless it is known only at the call.
  static Value layer(Builder& b, const ir::Node& node, Value x, Value zero, ir::QuantizedFilter filter) {
    if (const auto* conv = node.as<ir::Conv>()) {
      const ir::Shape spatial = ops::spatial_shape(node.result());
      filter.window = conv->window;
      if (zero) x = ops::pad_for_window(b, x, zero, filter.weights.shape(), filter.window, spatial);
      return ops::quantized_conv(b, x, std::move(filter), conv->groups, spatial);
    }
    const Extents shape = filter.weights.shape();
    if (filter.weights.size() != shape.back() * shape[shape.size() - 2]) return {};
    filter.weights = filter.weights.reshaped({shape.end() - 2, shape.end()});
    return ops::quantized_dense(b, x, std::move(filter));
  }

  Value contraction(Builder& b, const ir::Node& node, const Values& inputs) {
    const std::optional<Dequantized> x = as_dequantized(inputs[0]);
    const std::optional<Dequantized> weights = as_dequantized(inputs[1], /*may_be_cut=*/node.is<ir::Conv>());
    if (!x || !weights || !is_bytes(x->stored.dtype()) || inputs[1].type().size() == 0 ||
        !known_.is_constant(weights->stored))
      return {};
    const std::optional<int32_t> zero = zero_point(x->zero);
    const Value late_zero = zero ? Value() : zero_at_call(b, *x);
    const std::optional<Numbers> zeros = for_filters(b, *weights, weights->zero, 0, inputs[1].shape());
    std::optional<Numbers> scales = for_filters(b, *weights, weights->scale, 1, inputs[1].shape());
    if ((!zero && !late_zero) || (x->scale && x->scale.type().size() != 1) || !zeros || !scales ||
        std::ranges::any_of(*zeros, [](double z) { return z != std::round(z) || std::fabs(z) > 255; }))
      return {};
    const Value filters = stored_filters(b, *weights, *zeros);
    const std::optional<Tensor> stored = filters ? known_.constant(filters) : std::nullopt;
    // A product that the model computes in floats must not wrap.
    if (!stored || (node.types[0].dtype == DType::F32 && !has_small_sums(*stored, *zeros))) return {};

    const ir::QuantizedFilter filter{
        .weights = *stored, .zero = zero.value_or(0), .weight_zeros = {zeros->begin(), zeros->end()}};
    Value sums = layer(b, node, rearranged(b, x->stored, x->views), late_zero, filter);
    if (sums && late_zero) sums = b.sub(sums, b.mul(b.cast(late_zero, DType::I32), filter_totals(b, filter)));
    if (!sums || node.types[0].dtype == DType::I32) return sums;

    const std::optional<double> scale = scalar(x->scale, 1);
    for (double& weight_scale : *scales) weight_scale *= scale.value_or(1);
    Value unit = b.constant(Tensor::from_doubles(DType::F32, {std::ssize(*scales)}, *scales));
    if (!scale) unit = b.mul(unit, b.cast(b.reshape(x->scale, {}), DType::F32));
    return b.mul(b.cast(sums, DType::F32), unit);
  }

  Value quantization(Builder& b, Value value, ir::Affine affine, DType dtype) {
    Values steps;
    for (; is_step(value) && steps.size() < kLongestChain; value = value.input(0)) steps.push_back(value);
    const auto lowest = static_cast<int32_t>(min_value(dtype));
    const ir::Requantization output{
        {}, affine.zero, lowest, lowest + 255, dtype, ir::Rounding::NearestEven, {affine.scale}};
    const Value result = value.is<ir::QuantizedConv>() ? requantized(b, value, steps, output)
                                                       : addition(b, value, steps, output);
    return result ? rearranged(b, result, steps) : result;
  }

  bool is_step(Value value) {
    if (is_rearranged(value)) return true;
    if (value.is<ir::Cast>()) return value.dtype() == DType::F32 && value.input(0).dtype() == DType::I32;
    const bool arithmetic =
        std::ranges::any_of(std::array{Fn::Add, Fn::Sub, Fn::Mul, Fn::Div, Fn::Min, Fn::Max},
                            [&](Fn fn) { return is(value, fn); });
    return arithmetic && value.input(0).shape() == value.shape() && known_.constant(value.input(1));
  }

  // Takes one arithmetic step into the tail, if it can.
  static bool absorb(Tail& tail, Fn fn, const Numbers& operands) {
    const bool is_bounded = tail.low != -HUGE_VALF || tail.high != HUGE_VALF;
    const bool uniform = std::ranges::count(operands, operands[0]) == std::ssize(operands);
    const auto first = static_cast<float>(operands[0]);
    if (fn == Fn::Add || fn == Fn::Sub)
      return !is_bounded && absorb_bias(tail, operands, fn == Fn::Add ? 1 : -1);
    if (tail.scales.empty()) return false;
    if (fn == Fn::Min || fn == Fn::Max) {
      for (float* bound : {&tail.low, &tail.high})
        *bound = fn == Fn::Min ? std::min(*bound, first) : std::max(*bound, first);
      return uniform;
    }
    const auto apply = [&](float& x, double operand) {
      x = fn == Fn::Mul ? x * static_cast<float>(operand) : x / static_cast<float>(operand);
    };
    for (size_t i = 0; i < operands.size(); ++i) apply(tail.scales[i], operands[i]);
    if (!is_bounded) return true;
    apply(tail.low, first);
    apply(tail.high, first);
    return uniform && std::isnormal(first) && first > 0;
  }

  // A real bias must be a whole number of the sums' steps, but for the rounding of its own dequantisation.
  static bool absorb_bias(Tail& tail, const Numbers& operands, int sign) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const double steps = operands[i] * sign / (tail.scales.empty() ? 1 : tail.scales[i]);
      const double bias = tail.bias[i] + std::round(steps);
      const bool whole = std::fabs(steps - std::round(steps)) <= 1e-6 * std::fabs(steps);
      if (!whole || std::fabs(bias) > kLargestSum) return false;
      tail.bias[i] = static_cast<int32_t>(bias);
    }
    return true;
  }

  static void bound(ir::Requantization& output, const Tail& tail) {
    const auto stored = [&, low = output.low, high = output.high](float steps) {
      return static_cast<int32_t>(std::clamp<double>(std::nearbyint(double{steps}) + output.zero, low, high));
    };
    output.low = stored(tail.low);
    output.high = stored(tail.high);
  }

  Value requantized(Builder& b, Value sums, const Values& steps, ir::Requantization output) {
    ir::QuantizedFilter filter = *sums.as<ir::QuantizedConv>()->filter;
    if (filter.output) return {};
    const int64_t channels = std::ssize(filter.bias);
    Tail tail{filter.bias};
    int axis = 3;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (is_rearranged(*step)) {
        axis = axis < 0 ? axis : axis_after(*step, axis);
      } else if (step->as<ir::Cast>() != nullptr) {
        tail.scales.assign(channels, 1);
      } else {
        const std::optional<Numbers> operands = along(step->input(1), axis, channels);
        if (!operands || std::isnan(operands->front()) ||
            !absorb(tail, step->as<ir::Elementwise>()->fn, *operands))
          return {};
      }
    }
    if (!absorb(tail, Fn::Div, Numbers(channels, output.scales[0]))) return {};
    if (tail.bias != filter.bias && !has_small_sums(filter.centred_weights(), {0})) return {};
    bound(output, tail);
    output.scales = tail.scales;
    if (std::ranges::count(tail.scales, tail.scales.at(0)) == channels) output.scales.resize(1);
    filter.bias = tail.bias;
    filter.output = output;
    const int64_t groups = filter.groups;
    return ops::quantized_conv(b, sums.input(0), std::move(filter), groups, {sums.dim(1), sums.dim(2)});
  }

  // The steps may be views and bounds.
  Value addition(Builder& b, Value real, const Values& steps, ir::Requantization output) {
    if (!adds_ || real.dtype() != DType::F32 || !is(real, Fn::Add)) return {};
    Tail tail{{0}, {1}};
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (is_rearranged(*step)) continue;
      const std::optional<double> limit =
          is(*step, Fn::Min) || is(*step, Fn::Max) ? scalar(step->input(1)) : std::nullopt;
      if (!limit || !absorb(tail, step->as<ir::Elementwise>()->fn, {*limit})) return {};
    }
    absorb(tail, Fn::Div, {output.scales[0]});
    bound(output, tail);

    ir::QuantizedSum sum{.output = output};
    Values operands;
    for (int i = 0; i < 2; ++i) {
      const std::optional<Dequantized> term = as_dequantized(real.input(i));
      if (!term) return {};
      const std::optional<int32_t> zero = zero_point(term->zero);
      const std::optional<double> scale = scalar(term->scale);
      if (!zero || !scale) return {};
      sum.terms[i] = {.zero = *zero, .scale = static_cast<float>(*scale)};
      operands.push_back(rearranged(b, term->stored, term->views));
    }
    return ops::quantized_add(b, operands[0], operands[1], sum);
  }

  eval::Known known_;
  bool adds_;  // elsewhere a sum is faster in the kernel of the layer before it
};

}  // namespace

ir::Graph quantize(const ir::Graph& graph, const Options& options) {
  return rewrite(graph, Quantizer(options));
}

}  // namespace mlpk::passes
