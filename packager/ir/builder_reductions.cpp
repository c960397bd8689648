// The builder's operations that read many elements for each result.
#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "packager/ir/builder.h"
#include "packager/ir/forest.h"

namespace mlpk::ir {
namespace {

bool is_short_integer(DType dtype) { return is_integer(dtype) && info(dtype).bits < 32; }

DType contraction_type(Value a, Value b) {
  if (is_short_integer(a.dtype()) && is_short_integer(b.dtype())) return DType::I32;
  if (a.dtype() != b.dtype() || a.dtype() == DType::Bool) {
    fail("{} and {} cannot be multiplied", to_string(a.type()), to_string(b.type()));
  }
  return a.dtype();
}

Shape window_result(Value x, const Shape& taps, const Window& window, const Shape& spatial,
                    const Dim& channels) {
  const size_t axes = spatial.size();
  if (x.shape().size() != axes + 2 || window.strides.size() != axes || window.dilations.size() != axes ||
      window.before.size() != axes) {
    fail("a window over {} needs a stride, a dilation and padding for each spatial axis",
         to_string(x.type()));
  }
  for (size_t axis = 0; axis < axes; ++axis) {
    if (window.strides[axis] < 1 || window.dilations[axis] < 1)
      fail("strides and dilations must be positive");
    const Dim span = (max(taps[axis], 2) - 1) * window.dilations[axis] + 1;
    const int64_t before = window.before[axis].constant().value_or(0);
    if (std::max({span.upper(), window.strides[axis], before}) > model_limits::kWindow ||
        before < -model_limits::kWindow) {
      fail("a window has the span {}, the stride {} and the padding {}, and the limit for each is {}",
           span.upper(), window.strides[axis], before, model_limits::kWindow);
    }
  }
  Shape shape = spatial;
  shape.insert(shape.begin(), x.dim(0));
  shape.push_back(channels);
  return shape;
}

void require_float(Value x, std::string_view operation) {
  if (!is_float(x.dtype())) fail("{} needs floats, but has {}", operation, to_string(x.type()));
}

}  // namespace

Value Builder::reduce(Reduction combine, Value x, Axes axes, bool keep_axes) {
  MLPK_ASSERT(combine != Reduction::Replace);
  for (int& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  Shape kept = x.shape();
  Shape dropped;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) {
      kept[axis] = 1;
    } else {
      dropped.push_back(x.dim(axis));
    }
  }
  std::erase_if(axes, [&](int axis) { return x.dim(axis) == 1; });
  Value result = widen(x);
  if (!axes.empty()) result = one(Reduce{combine, std::move(axes)}, {result}, {result.dtype(), kept});
  return narrow(keep_axes ? result : reshape(result, dropped), x.dtype());
}

Value Builder::mean(Value x, const Axes& axes, bool keep_axes) {
  Shape counts(x.rank(), 1);
  for (const int axis : axes) counts[normalize_axis(axis, x.rank())] = x.dim(axis);
  const auto sum = [&](Value terms) { return reduce(Reduction::Sum, terms, axes, keep_axes); };
  const Value count = size(product(counts));
  if (is_float(x.dtype())) return narrow(div(sum(widen(x)), cast(count, widen(x).dtype())), x.dtype());
  if (byte_size(x.dtype()) < 8) return cast(div(sum(cast(x, DType::I64)), count), x.dtype());

  // Nothing is wider, so the terms are divided first. Their remainders may have the other sign.
  const Value divisor = cast(count, x.dtype());
  const Value remainders = sum(apply(Fn::Rem, {x, divisor}));
  const Value whole = add(sum(div(x, divisor)), div(remainders, divisor));
  if (!is_signed(x.dtype())) return whole;
  const Value rest = apply(Fn::Rem, {remainders, divisor});
  const auto step = [&](Value a, Value b) { return cast(both(lt(a, 0.0), gt(b, 0.0)), x.dtype()); };
  return sub(add(whole, step(whole, rest)), step(rest, whole));
}

Value Builder::arg_reduce(Value x, int axis, bool largest, bool last) {
  axis = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[axis] = 1;
  return one(ArgReduce{largest, last, axis}, {widen(x)}, {DType::I64, std::move(shape)});
}

Value Builder::scan(Reduction combine, Value x, int axis) {
  MLPK_ASSERT(combine != Reduction::Replace);
  const Value wide = widen(x);
  return narrow(one(Scan{combine, normalize_axis(axis, x.rank())}, {wide}, wide.type()), x.dtype());
}

Value Builder::matmul(Value a, Value b) {
  const DType dtype = contraction_type(a, b);
  if (a.rank() == 0 || b.rank() == 0) fail("a matrix product cannot take a scalar");
  if (is_storage_only(a.dtype()) || is_storage_only(b.dtype()))
    return narrow(matmul(widen(a), widen(b)), dtype);
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  if (a.dim(-1) != b.dim(-2)) {
    require_eq(a.dim(-1), b.dim(-2),
               fmt::format("the inner sizes of {} and {}", to_string(a.type()), to_string(b.type())));
  }
  const auto leading = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape batch = broadcast_shapes(leading(a), leading(b));
  const auto matrices = [&](const Dim& rows, const Dim& columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const Dim depth = b.dim(-2).is_constant() ? b.dim(-2) : a.dim(-1);
  const Value left = stretchable_to(a, matrices(a.dim(-2), depth));
  const Value right = stretchable_to(b, matrices(depth, b.dim(-1)));
  const auto with_depth = [&](Value x, int axis) {
    Shape shape = x.shape();
    shape[x.rank() + axis] = depth;
    return reshape(x, std::move(shape));
  };
  return one(MatMul{}, {with_depth(left, -1), with_depth(right, -2)},
             {dtype, matrices(a.dim(-2), b.dim(-1))});
}

Value Builder::conv(Value x, Value weights, Window window, int64_t groups, const Shape& spatial_result) {
  const DType dtype = contraction_type(x, weights);
  if (x.rank() < 3 || weights.rank() != x.rank() || !to_extents(weights.shape())) {
    fail("the weights {} of a convolution over {} must have its rank and a fixed shape",
         to_string(weights.type()), to_string(x.type()));
  }
  if (groups < 1 || weights.dim(-1).constant_term() % groups != 0) {
    fail("{} output channels do not divide into {} groups", to_string(weights.dim(-1)), groups);
  }
  Shape input_shape = x.shape();
  input_shape.back() = weights.dim(-2) * groups;
  require_eq(x.dim(-1), input_shape.back(), "the input's channels and those that the weights expect");
  Shape shape = window_result(x, weights.shape(), window, spatial_result, weights.dim(-1));
  const Values inputs = {reshape(widen(x), std::move(input_shape)), widen(weights)};
  return narrow(one(Conv{std::move(window), groups}, inputs,
                    {contraction_type(inputs[0], inputs[1]), std::move(shape)}),
                dtype);
}

Value Builder::pool(Reduction combine, Value x, Ints taps, Window window, const Shape& spatial_result) {
  MLPK_ASSERT(combine == Reduction::Sum || combine == Reduction::Max);
  if (x.rank() < 3 || std::ssize(taps) != x.rank() - 2 || std::ranges::min(taps) < 1) {
    fail("a pool over {} needs a positive size for each spatial axis", to_string(x.type()));
  }
  const Value wide = widen(x);
  Type type{wide.dtype(), window_result(x, to_shape(taps), window, spatial_result, x.dim(-1))};
  return narrow(one(Pool{combine, std::move(taps), std::move(window)}, {wide}, std::move(type)), x.dtype());
}

Value Builder::softmax(Value x, int axis) {
  require_float(x, "softmax");
  const Value wide = widen(x);
  return narrow(one(Softmax{normalize_axis(axis, x.rank())}, {wide}, wide.type()), x.dtype());
}

Value Builder::normalize(Value x, bool center, double epsilon) {
  require_float(x, "normalisation");
  normalize_axis(-1, x.rank());
  const Value wide = widen(x);
  return narrow(one(Normalize{center, epsilon}, {wide}, wide.type()), x.dtype());
}

Value Builder::sort(Value x, bool descending, const Dim& count) {
  Shape shape = x.shape();
  Dim& last = shape[normalize_axis(-1, x.rank())];
  require_le(count, last, "the count to select and the axis");
  last = count;
  return one(Sort{descending}, {widen(x)}, {DType::I64, std::move(shape)});
}

Value Builder::nonzero(Value mask, const std::string& name, std::optional<int64_t> most) {
  MLPK_ASSERT(mask.dtype() == DType::Bool && mask.rank() == 1);
  const Node& compact = add(Compact{}, {mask}, {{DType::I64, mask.shape()}, {DType::I64, {}}});
  const Dim count = bind(compact.result(1), name, 0, most.value_or(mask.dim(0).upper()));
  return slice(compact.result(0), 0, 0, count);
}

Value Builder::suppress(Value boxes, Value eligible, Value threshold, Value limit) {
  MLPK_ASSERT(eligible.dtype() == DType::Bool && eligible.rank() == 2);
  return one(Suppress{},
             {reshape(cast(boxes, DType::F32), {eligible.dim(0), eligible.dim(1), 4}), eligible,
              reshape(cast(threshold, DType::F32), {}), reshape(cast(limit, DType::I64), {})},
             eligible.type());
}

Value Builder::tree_ensemble(Value x, std::shared_ptr<const Forest> forest) {
  MLPK_ASSERT(x.rank() == 2 && (x.dtype() == DType::F32 || x.dtype() == DType::F64));
  int32_t features = 0;
  for (const Forest::Node& node : forest->nodes) {
    if (node.test == Forest::Test::Leaf) continue;
    if (node.feature < 0) fail("a tree tests feature {}", node.feature);
    features = std::max(features, node.feature + 1);
  }
  require_le(features, x.dim(1), "the features that the trees test and those of the input");
  Type type{x.dtype(), {x.dim(0), forest->targets}};
  return one(TreeEnsemble{std::move(forest)}, {x}, std::move(type));
}

}  // namespace mlpk::ir
