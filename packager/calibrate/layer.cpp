#include "packager/calibrate/layer.h"

#include "formats/tensor/convert.h"
#include "packager/ir/operands.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kFewestInLayer = 16;
// A shallower product gains nothing, and may be the one that turns positions into angles.
constexpr int64_t kLeastDepth = 4;

std::optional<Channels> for_each_filter(ir::Value value, int64_t filters) {
  while (value.is<ir::Broadcast>()) value = value.input(0);
  const auto* constant = value.as<ir::Constant>();
  if (constant == nullptr) return std::nullopt;
  const Tensor& numbers = constant->value;
  if (numbers.size() != 1 && (numbers.size() != filters || value.dim(-1) != filters)) return std::nullopt;
  return Eigen::Map<const Channels>(numbers.data<float>(), numbers.size())
      .replicate(filters / numbers.size(), 1);
}

}  // namespace

Matrix Layer::matrix() const {
  const Tensor floats = convert(weights.value, DType::F32).tensor;
  if (is_by_rows) return Eigen::Map<const Matrix>(floats.data<float>(), depth, filters).transpose();
  return Eigen::Map<const Matrix>(floats.data<float>(), filters, depth);
}

Matrix Layer::spread(const Channels& numbers) const {
  Matrix result(filters, depth);
  const int64_t height = filters / groups;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t group = 0; group < groups; ++group)
      result.col(k).segment(group * height, height) =
          numbers[group * group_channels() + k % group_channels()];
  }
  return result;
}

Channels Layer::by_channel(const Matrix& numbers) const {
  Channels sums = Channels::Zero(channels);
  const int64_t height = filters / groups;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t group = 0; group < groups; ++group)
      sums[group * group_channels() + k % group_channels()] +=
          numbers.col(k).segment(group * height, height).sum();
  }
  return sums;
}

Matrix Layer::applied(const Matrix& matrix, const Matrix& x) const {
  Matrix sums(filters, x.cols());
  Matrix windows(depth, x.cols());
  const int64_t height = filters / groups;
  const int64_t width = group_channels();
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t tap = 0; tap < depth / width; ++tap) {
      for (int64_t i = 0; i < x.cols(); ++i)
        windows.col(i).segment(tap * width, width) =
            x.col((i + tap) % x.cols()).segment(group * width, width);
    }
    sums.middleRows(group * height, height) =
        matrix.middleRows(group * height, height).matrix() * windows.matrix();
  }
  return sums;
}

std::optional<Layer> as_layer(const ir::Node& node) {
  const bool is_table = node.is<ir::Gather>();
  if ((!is_table && !node.is<ir::MatMul, ir::Conv>()) || node.types[0].dtype != DType::F32)
    return std::nullopt;
  const auto weights = is_table ? ir::stored_rows(node.inputs[0]) : ir::stored_weights(node.inputs[1]);
  if (!weights || weights->scale) return std::nullopt;
  Layer layer{.node = &node,
              .weights = *weights->stored.as<ir::Constant>(),
              .is_by_rows = weights->transposed,
              .end = node.result()};
  const int64_t count = layer.weights.value.size();
  if (count < kFewestInLayer) return std::nullopt;
  layer.filters = node.inputs[is_table ? 0 : 1].dim(is_table ? 0 : -1).upper();
  layer.depth = count / layer.filters;
  layer.channels = layer.activations().rank() > 0 ? layer.activations().dim(-1).constant().value_or(0) : 0;
  if (const auto* conv = node.as<ir::Conv>()) layer.groups = conv->groups;
  if (layer.channels == 0 || (!node.is<ir::Conv>() && layer.depth != layer.channels)) return std::nullopt;
  if (node.is<ir::MatMul>() && layer.depth < kLeastDepth) return std::nullopt;
  layer.gain = Channels::Ones(layer.filters);
  layer.bias = Channels::Zero(layer.filters);
  return layer;
}

bool absorb(const ir::Node& step, ir::Value x, Layer& layer) {
  const auto* op = step.as<ir::Elementwise>();
  if (op == nullptr || step.inputs.size() != 2 || step.types[0] != x.type()) return false;
  const bool is_left = step.inputs[0] == x;
  const std::optional<Channels> other = for_each_filter(step.inputs[is_left ? 1 : 0], layer.filters);
  if (!other || !other->allFinite()) return false;
  if (op->fn == Fn::Add) {
    layer.bias += *other;
  } else if (op->fn == Fn::Sub && is_left) {
    layer.bias -= *other;
  } else if (op->fn == Fn::Mul || (op->fn == Fn::Div && is_left && other->inverse().allFinite())) {
    const Channels factor = op->fn == Fn::Mul ? *other : other->inverse();
    layer.gain *= factor;
    layer.bias *= factor;
  } else {
    return false;
  }
  layer.end = step.result();
  return true;
}

}  // namespace mlpk::calibrate
