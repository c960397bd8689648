#include "packager/calibrate/format.h"

#include "formats/tensor/convert.h"
#include "packager/calibrate/rounding.h"
#include "packager/ir/operands.h"
#include "packager/passes/narrowing.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kDeepestBytes = (1 << 30) / (255 * 127);  // whose sums fit their 32 bits beside a bias
constexpr float kLargestBias = 1 << 20;                     // in steps of the sums

Tensor to_integers(const Matrix& codes, DType dtype) {
  Tensor stored = Tensor::zeros(dtype, {codes.cols(), codes.rows()});
  Eigen::Map<Eigen::Array<int8_t, Eigen::Dynamic, Eigen::Dynamic>>(
      stored.mutable_data<int8_t>(), codes.rows(), codes.cols()) = codes.cast<int8_t>();
  return stored;
}

Matrix values_of(const Layer& layer, const Narrowed& narrowed) {
  if (narrowed.block == 0) {
    const Tensor floats = convert(narrowed.stored, DType::F32).tensor;
    return Eigen::Map<const Matrix>(floats.data<float>(), layer.filters, layer.depth);
  }
  using Codes = Eigen::Array<int8_t, Eigen::Dynamic, Eigen::Dynamic>;
  const Eigen::Map<const Codes> codes(narrowed.stored.data<int8_t>(), layer.filters, layer.depth);
  return Rounded{codes.cast<float>(), narrowed.scales, narrowed.block}.values();
}

Channels mean_error(const Layer& layer, const Matrix& weights, const Rounded& rounded, const Channels& mean) {
  return ((weights - rounded.values()) * layer.spread(mean)).rowwise().sum();
}

Narrowed for_bytes(const Layer& layer, DType dtype, const Evidence& evidence) {
  const Grid& grid = evidence.grid.value();
  Matrix weights = layer.matrix().colwise() * layer.gain;
  Channels bias = layer.bias + (weights * layer.spread(grid.offsets)).rowwise().sum();
  weights *= layer.spread(grid.factors);
  Rounding rounding{dtype, 0, bias.abs() / (grid.step * kLargestBias), evidence.factors};
  int64_t first = 0;
  for (Eigen::MatrixXf& lower : rounding.factors) {
    lower.array().colwise() /= grid.factors.segment(first, lower.rows());
    first += lower.rows();
  }
  const Rounded rounded = round_weights(weights, rounding);
  bias += mean_error(layer, weights, rounded, (evidence.moments.mean() - grid.offsets) / grid.factors);
  return {to_integers(rounded.codes, dtype), rounded.scales * grid.step, rounded.block, bias};
}

Narrowed weights_in(const Layer& layer, Format format, const Evidence& evidence) {
  if (is_float(format.weights))
    return {convert(to_tensor(layer.matrix(), {layer.depth, layer.filters}), format.weights).tensor};
  if (format.inputs == Inputs::Int8) return for_bytes(layer, format.weights, evidence);
  const Matrix weights = layer.matrix();
  const Rounded rounded = round_weights(
      weights,
      {format.weights,
       format.weights == DType::I4 ? passes::block_of_nibbles(layer.depth, layer.group_channels()) : 0,
       Channels::Zero(layer.filters), evidence.factors});
  const bool corrects =
      !layer.is_table() && !layer.is_tied && evidence.factors.empty() && evidence.moments.is_usable();
  return {to_integers(rounded.codes, format.weights), rounded.scales, rounded.block,
          corrects ? mean_error(layer, weights, rounded, evidence.moments.mean()) : Channels()};
}

Noise noise_of(const Layer& layer, Format format, const Narrowed& narrowed, const Evidence& evidence) {
  constexpr int64_t kPositions = 64;
  const auto share = [](const Matrix& found, const Matrix& exact) {
    const double difference = (found - exact).cast<double>().square().sum();
    return difference > 0 ? std::min(difference / exact.cast<double>().square().sum(), 1.0) : 0;
  };
  const Matrix weights = values_of(layer, narrowed);
  const Matrix original = layer.matrix();
  if (layer.is_table())
    return {share(weights, original), (weights - original).square().colwise().mean().sqrt()};
  const Matrix x = evidence.held_out.matrix(kPositions);
  if (x.cols() == 0) return {0, Channels::Zero(layer.filters)};

  const auto finished = [&](const Matrix& sums) -> Matrix {
    return (sums.colwise() * layer.gain).colwise() + layer.bias;
  };
  const auto narrow_result = [&](Matrix input) {
    const bool is_folded = format.inputs == Inputs::Int8;
    if (const std::optional<Grid>& grid = evidence.grid; grid && is_folded)
      input = (input.colwise() - grid->offsets).colwise() / (grid->factors * grid->step);
    Matrix sums = layer.applied(weights, input);
    if (narrowed.bias.size() > 0) sums.colwise() += narrowed.bias;
    return is_folded ? sums : finished(sums);
  };
  const Matrix exact = finished(layer.applied(original, x));
  Matrix rounded = x;
  round_inputs(format.inputs, evidence, {rounded.data(), x.rows(), x.cols()});
  return {share(narrow_result(rounded), exact), (narrow_result(x) - exact).square().rowwise().mean().sqrt()};
}

}  // namespace

std::vector<Format> formats_for(const Layer& layer, const Recipe& recipe, bool has_grid, bool is_slight) {
  const Format own{layer.weights.value.dtype()};
  const DType narrowest = recipe.weights;
  const bool is_large = layer.weights.value.size() >= passes::kFewestToNarrow && !is_depthwise(*layer.node);
  if (!recipe.quantizes && !is_large) return {own};
  const float largest =
      layer.matrix().abs().unaryExpr([](float x) { return std::isnan(x) ? HUGE_VALF : x; }).maxCoeff();
  if (!std::isfinite(largest)) return {own};

  // A decoder's activations have outliers that no fixed range holds.
  const bool is_decoder = layer.node->is<ir::MatMul>() && layer.is_beside_cache;
  const bool takes_blocks = recipe.quantizes && !recipe.is_small && layer.node->is<ir::MatMul>() &&
                            layer.depth % ir::kLongestRun == 0 && layer.depth > ir::kLongestRun;
  const bool takes_bytes = has_grid && !layer.is_tied && layer.depth <= kDeepestBytes &&
                           layer.activations().rank() <= (layer.node->is<ir::Conv>() ? 4 : INT_MAX) &&
                           !is_slight && (recipe.is_small || !is_decoder);
  const Inputs loose = takes_blocks && (!is_slight || layer.is_tied) ? Inputs::Int8Blocks : Inputs::Float32;

  std::vector<Format> all;
  if (narrowest == DType::I4 && is_large) {
    const bool in_blocks = passes::block_of_nibbles(layer.depth, layer.group_channels()) > 0 &&
                           (loose == Inputs::Int8Blocks || !takes_bytes);
    if (in_blocks || takes_bytes) all.push_back({DType::I4, in_blocks ? loose : Inputs::Int8});
  }
  if (is_integer(narrowest)) {
    if (takes_bytes) all.push_back({DType::I8, Inputs::Int8});
    if (loose == Inputs::Int8Blocks) all.push_back({DType::I8, Inputs::Int8Blocks});
    if (loose == Inputs::Float32 || !layer.is_tied) all.push_back({DType::I8});
  }
  const DType half = is_float(narrowest) ? narrowest : DType::F16;
  constexpr float kLargestHalf = 65504;
  if (own.weights == DType::F32 && (half == DType::BF16 || largest <= kLargestHalf)) all.push_back({half});
  all.push_back(own);
  return all;
}

void round_inputs(Inputs inputs, const Evidence& evidence, Positions x) {
  if (inputs == Inputs::Int8) evidence.grid.value().round(x);
  for (int64_t i = 0; inputs == Inputs::Int8Blocks && i < x.cols(); ++i) {
    for (int64_t first = 0; first < x.rows(); first += ir::kLongestRun) {
      auto run = x.col(i).segment(first, std::min(ir::kLongestRun, x.rows() - first));
      const float step = run.abs().maxCoeff() / 127;
      if (std::isnormal(step)) run = (run / step).rint() * step;
    }
  }
}

Candidate narrow(const Layer& layer, Format format, const Evidence& evidence) {
  Narrowed narrowed = weights_in(layer, format, evidence);
  Noise noise = noise_of(layer, format, narrowed, evidence);
  return {format, std::move(narrowed), std::move(noise)};
}

}  // namespace mlpk::calibrate
