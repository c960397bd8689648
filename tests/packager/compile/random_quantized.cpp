// Random chains of quantised layers, with sizes under, at and over the kernels' tiles.
#include <cmath>
#include <numeric>

#include "formats/base/checked.h"
#include "packager/ops/integer.h"
#include "packager/ops/quantized_layers.h"
#include "tests/packager/compile/random_graph.h"

namespace mlpk::testing {
namespace {

using ir::Rounding;
using ir::Value;

class QuantizedGrower {
 public:
  QuantizedGrower(RandomGraph& result, uint64_t seed)
      : result_(result),
        random_(seed),
        b_(result.graph),
        dtype_(random_.one_in(3) ? DType::U8 : DType::I8),
        rounding_(random_.one_in(3) ? Rounding::NearestEven : Rounding::TwoStep) {}

  void grow() {
    const ir::Dim batch = random_.one_in(3) ? b_.free_symbol("n", 0, 3) : ir::Dim(1);
    const ir::Dim height = random_.one_in(4) ? b_.free_symbol("h", 1, 13) : ir::Dim(extent());
    Value x = b_.input("x", {dtype_, {batch, height, extent(), channels()}});
    result_.inputs.push_back({.any_bytes = true});
    std::vector<Value> earlier;
    for (int layers = 2 + random_.below(4); layers > 0; --layers) {
      earlier.push_back(x);
      x = convolve(x, true);
      const auto partner = std::ranges::find(earlier, x.type(), &Value::type);
      if (partner != earlier.end()) x = add(*partner, x);
      if (random_.one_in(6)) x = add(x, b_.reverse(x, 2));
      if (random_.one_in(8)) x = b_.concat({x, convolve(x, true, true)}, 3);
      if (random_.one_in(8)) x = b_.transpose(x, {0, 2, 1, 3});
    }
    b_.output("y", random_.one_in(3) ? convolve(x, false) : x);
    result_.tolerances.push_back(0);
  }

 private:
  int64_t extent() { return random_.pick({1, 2, 5, 7, 12, 29}); }
  int64_t channels() { return random_.pick({1, 3, 4, 8, 15, 16, 17, 24, 32, 40, 72}); }
  int32_t lowest() const { return dtype_ == DType::I8 ? -128 : 0; }
  int32_t stored() { return lowest() + (random_.one_in(3) ? 0 : random_.below(256)); }
  double about(double size) { return size * (1 + random_.below(1 << 20) / double{1 << 20}); }

  // Mostly one that spreads sums of this size over the bytes. Powers of two make ties common.
  ir::Requantization requantization(double size, int64_t count) {
    ir::Requantization output{{}, stored(), lowest(), lowest() + 255, dtype_, rounding_};
    if (random_.one_in(3)) output.low = output.zero;
    if (random_.one_in(4)) output.high = static_cast<int32_t>(random_.between(output.zero, output.high));
    const bool wild = random_.one_in(4);
    for (int64_t i = random_.one_in(3) ? 1 : count; i > 0; --i) {
      double real = about(wild && random_.one_in(3) ? std::exp2(random_.between(-34, 1)) : 40 / size);
      if (random_.one_in(4)) real = std::exp2(std::round(std::log2(real)));
      if (rounding_ == Rounding::TwoStep) output.multipliers.push_back(ops::to_multiplier(real));
      if (rounding_ == Rounding::NearestEven) output.scales.push_back(static_cast<float>(real));
    }
    return output;
  }

  Value convolve(Value x, bool requantized, bool pointwise = false) {
    pointwise |= random_.one_in(3);
    ops::WindowSpec spec{.padding = ops::Padding::SameUpper};
    for (int axis = 0; axis < 2; ++axis) {
      spec.taps.push_back(pointwise ? 1 : random_.pick({1, 2, 3, 3, 3, 3, 5, 9}));
      spec.strides.push_back(pointwise ? 1 : random_.pick({1, 1, 1, 2, 2, 3}));
      spec.dilations.push_back(pointwise ? 1 : random_.pick({1, 1, 1, 1, 2}));
    }
    const ops::PlacedWindow placed = ops::place_window(b_, spec, {x.dim(1), x.dim(2)});
    const int64_t inputs = x.dim(3).upper();
    const int64_t groups = random_.one_in(3) ? inputs : std::gcd(inputs, random_.pick({1, 1, 1, 2, 3, 4}));
    const int64_t filters = groups == inputs    ? inputs * random_.pick({1, 1, 1, 2})
                            : random_.one_in(3) ? inputs
                                                : ceil_div(channels(), groups) * groups;
    const int64_t largest = random_.pick({1, 8, 128, 128, 128});
    ir::QuantizedFilter filter{Tensor::zeros(largest == 8 ? DType::I4 : DType::I8,
                                             {spec.taps[0], spec.taps[1], inputs / groups, filters}),
                               {},
                               stored(),
                               placed.window};
    for (int64_t i = 0; i < filter.weights.size(); ++i)
      filter.weights.set_int(i, random_.between(-largest, std::max<int64_t>(largest - 1, 1)));
    if (largest != 8 && random_.one_in(4)) {
      for (int64_t i = 0; i < filters; ++i) filter.weight_zeros.push_back(random_.below(256) - 128);
    }
    const int64_t depth = filter.weights.size() / filters;
    const double size = 60 * static_cast<double>(largest) * std::sqrt(depth);
    const int64_t bias = random_.one_in(8) ? INT32_MAX : static_cast<int64_t>(size);
    for (int64_t i = 0; i < filters; ++i)
      filter.bias.push_back(static_cast<int32_t>(random_.between(-bias, bias)));
    if (requantized) filter.output = requantization(size, filters);
    return ops::quantized_conv(b_, x, filter, groups, placed.result);
  }

  Value add(Value left, Value right) {
    const bool two_step = rounding_ == Rounding::TwoStep;
    ir::QuantizedSum sum{.headroom = 20, .output = requantization(two_step ? 1 << 25 : 40, 1)};
    for (ir::QuantizedSum::Term& term : sum.terms) {
      const double real = random_.one_in(2) ? 0.5 : about(0.2);
      term = {stored(), ops::to_multiplier(real), static_cast<float>(real)};
    }
    return ops::quantized_add(b_, left, right, sum);
  }

  RandomGraph& result_;
  Random random_;
  ir::Builder b_;
  DType dtype_;
  Rounding rounding_;
};

}  // namespace

RandomGraph random_quantized_graph(uint64_t seed) {
  RandomGraph result;
  QuantizedGrower(result, seed).grow();
  return result;
}

}  // namespace mlpk::testing
