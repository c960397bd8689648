#include <cmath>

#include "tests/packager/compile/grower.h"

namespace mlpk::testing {

using ir::Dim;
using ir::Reduction;
using ir::Value;

// Also makes x fit for it.
Reduction Grower::reduction(Grown& x) {
  if (x.value.dtype() == DType::Bool || random_.one_in(2)) {
    x = x.with(b_.widen(x.value));
    return random_.pick({Reduction::Min, Reduction::Max});
  }
  x = tame(x);
  x = x.inexact(x.value, x.size);
  if (!random_.one_in(4)) return Reduction::Sum;
  if (x.rounded) x = x.inexact(b_.unary(ir::Fn::Tanh, x.value), 2);
  return Reduction::Product;
}

// A Reduce or a Scan.
Grown Grower::reduce(const Grown& x) {
  if (x.value.rank() == 0) return x;
  const bool scans = random_.one_in(4);
  ir::Axes axes = random_.permutation(x.value.rank());
  axes.resize(scans || random_.one_in(2) ? 1 : random_.between(1, x.value.rank()));
  const Dim count = ir::product(ir::permuted(x.value.shape(), axes));
  Grown y = x;
  const Reduction combine = reduction(y);
  if (combine == Reduction::Sum || combine == Reduction::Product) {
    y.size *= static_cast<double>(std::max<int64_t>(count.upper() / 4, 1));
  } else if (count.lower() <= 0 && is_float(y.value.dtype())) {
    if (y.rounded) return x;
    y.extreme = true;
  }
  return y.with(scans ? b_.scan(combine, y.value, axes[0])
                      : b_.reduce(combine, y.value, axes, random_.one_in(2)));
}

// A Softmax or a Normalize.
Grown Grower::normalize(const Grown& x) {
  if (x.value.rank() == 0) return x;
  const Grown y = tame_float(x);
  if (random_.one_in(4) && y.value.type().size().lower() > 0) {  // as exporters spell it
    const ir::Axes axes =
        y.value.rank() > 1 && random_.one_in(3) ? ir::Axes{-2, random_.pick({-1, -2})} : ir::Axes{-1};
    const Value c = random_.one_in(2) ? b_.sub(y.value, b_.mean(y.value, axes)) : y.value;
    const Value root = b_.unary(ir::Fn::Sqrt, b_.add(b_.mean(b_.mul(c, c), axes), 0.25));
    return y.inexact(random_.one_in(2) ? b_.div(c, root) : b_.mul(c, b_.div(1, root)), 4);
  }
  if (random_.one_in(2)) return y.inexact(b_.normalize(y.value, random_.one_in(2), 0.25), 4);
  const int axis = random_.one_in(2) ? -1 : random_.below(x.value.rank());
  return y.inexact(b_.softmax(y.value, axis), 1);
}

Grown Grower::matmul(const Grown& x) {
  if (x.value.rank() == 0) return x;
  const Grown y = tame(x);
  const Value v = y.value;
  const bool is_left = v.rank() == 1 || !random_.one_in(4);
  const Dim& depth = v.dim(is_left ? -1 : -2);
  const Dim other =
      any_size(std::min<int64_t>(2 * most_elements_ * depth.upper() / (v.type().size().upper() + 1), 301));
  ir::Shape shape = is_left ? ir::Shape{depth, other} : ir::Shape{other, depth};
  const bool is_batched = random_.one_in(3);
  for (int axis = v.rank() - 3; is_batched && axis >= 0; --axis)
    shape.insert(shape.begin(), random_.one_in(4) ? 1 : v.dim(axis));
  if (ir::product(shape).upper() > 16 * most_elements_) return x;
  const DType dtype = byte_size(v.dtype()) == 1 ? random_.pick({DType::I8, DType::U8}) : v.dtype();
  const Value w = weights(dtype, shape, depth.upper());
  return y.inexact(is_left ? b_.matmul(v, w) : b_.matmul(w, v), 2 * y.size);
}

// With x as the queries.
Grown Grower::attention(const Grown& x) {
  if (x.value.rank() < 2 || x.value.type().size().upper() > 20'000) return x;
  const Grown queries = tame_float(x);
  const DType dtype = queries.value.dtype();
  const Dim keys = any_size(97);
  const bool shares_heads = random_.one_in(4);
  const auto matrices = [&](const Dim& rows, const Dim& columns) {
    ir::Shape shape(x.value.shape().begin(), x.value.shape().end() - 2);
    if (shares_heads && !shape.empty()) shape.back() = 1;
    shape.insert(shape.end(), {rows, columns});
    return fresh(dtype, shape);
  };
  const Dim depth = x.value.dim(-1);
  Value scores = b_.matmul(queries.value, matrices(depth, keys));
  scores = b_.mul(scores, 1 / (queries.size * std::sqrt(std::max<int64_t>(depth.upper(), 1))));
  if (random_.one_in(2)) scores = b_.add(scores, partner({scores}).value);
  if (random_.one_in(2)) {
    const Value is_past = b_.le(b_.iota(keys, 1, 2), b_.iota(x.value.dim(-2), 0, 2));
    scores = b_.select(is_past, scores, -HUGE_VAL);
  }
  const Value weights = b_.softmax(scores, -1);
  return queries.inexact(b_.matmul(weights, matrices(keys, any_size(65))), 2);
}

ir::Window Grower::window(Value x, ir::Ints& taps, ir::Shape& spatial) {
  // Half of all windows are the square ones that real networks have, for which there are special kernels.
  const bool is_common = theme_ == Theme::Layers || random_.one_in(2);
  const int64_t common_taps = random_.pick({1, 3, 3, 3, 5});
  const int64_t common_stride = random_.pick({1, 1, 1, 2});
  const bool is_centred = is_common && !random_.one_in(4);
  ir::Window result;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    taps.push_back(is_common ? common_taps : random_.pick({1, 2, 3, 3, 4, x.rank() == 5 ? 1 : 7}));
    result.strides.push_back(is_common ? common_stride : random_.pick({1, 1, 2, 3}));
    result.dilations.push_back(is_common ? 1 : random_.pick({1, 1, 2, 3}));
    const int64_t reach = (taps.back() - 1) * result.dilations.back();
    const int64_t before = is_centred ? reach / 2 : random_.between(0, reach);
    const int64_t after = is_centred ? reach / 2 : random_.between(0, reach);
    result.before.emplace_back(before);
    spatial.push_back(max(ceil_div(x.dim(axis) + before + after - reach, result.strides.back()), 0));
  }
  return result;
}

Grown Grower::conv(const Grown& x) {
  if (x.value.rank() < 3 || x.value.rank() > 5 || !x.value.dim(-1).is_constant()) return x;
  const int64_t channels = x.value.dim(-1).upper();
  if (channels == 0 || channels > 130) return x;
  int64_t groups = random_.pick<int64_t>({1, 1, 1, 2, 3, channels, channels});
  const bool is_dense_layer = theme_ == Theme::Layers && !random_.one_in(4);
  if (channels % groups != 0 || is_dense_layer) groups = 1;
  int64_t width = groups == channels && channels > 1 ? random_.pick({1, 1, 1, 2})
                                                     : std::max<int64_t>(any_size(70 / groups).upper(), 1);

  if (is_dense_layer) width = random_.pick({16, 31, 32, 40, 64, 81});

  const Grown y = tame(x);
  ir::Ints taps;
  ir::Shape spatial;
  const ir::Window geometry = window(y.value, taps, spatial);
  ir::Shape shape = ir::to_shape(taps);
  shape.emplace_back(channels / groups);
  const int64_t depth = ir::product(shape).upper();
  shape.emplace_back(groups * width);
  const DType dtype =
      byte_size(y.value.dtype()) == 1 ? random_.pick({DType::I8, DType::U8}) : y.value.dtype();
  return y.inexact(b_.conv(y.value, weights(dtype, shape, depth), geometry, groups, spatial), 2 * y.size);
}

Grown Grower::pool(const Grown& x) {
  if (x.value.rank() < 3 || x.value.rank() > 5) return x;
  const Grown y = tame(x);
  ir::Ints taps;
  ir::Shape spatial;
  const ir::Window geometry = window(y.value, taps, spatial);
  if (random_.one_in(2)) {
    return y.inexact(b_.pool(Reduction::Sum, y.value, taps, geometry, spatial),
                     y.size * static_cast<double>(element_count(taps)));
  }
  // A window that is all padding gives an infinity.
  const Value largest = b_.pool(Reduction::Max, y.value, taps, geometry, spatial);
  return y.with(is_float(largest.dtype()) ? b_.max(largest, -y.size) : largest);
}

// Another step between the transposes that an imported model has around its convolutions.
Grown Grower::channels_first(const Grown& x) {
  if (x.value.rank() < 3) return x;
  const Grown y = step(x.with(b_.move_axis(x.value, -1, 1)));
  return y.value.rank() < 3 ? y : y.with(b_.move_axis(y.value, 1, -1));
}

// An ArgReduce or a Sort.
Grown Grower::rank(const Grown& x) {
  if (x.rounded || x.value.rank() == 0) return x;
  const bool largest = random_.one_in(2);
  if (random_.one_in(2)) {
    const int axis = random_.below(x.value.rank());
    return {b_.arg_reduce(x.value, axis, largest, random_.one_in(2))};
  }
  const Dim length = x.value.dim(-1);
  const Value order =
      b_.sort(x.value, largest, random_.one_in(2) ? length : min(length, random_.between(0, 5)));
  return random_.one_in(2) ? Grown{order} : x.with(b_.take_along(x.value, order, -1));
}

// Keeps the rows that a mask or a suppression of boxes chooses, so that a size depends on data.
Grown Grower::select(const Grown& x) {
  if (depth_ > 0 || x.value.rank() == 0) return x;
  const int axis = random_.below(x.value.rank());
  const Dim count = x.value.dim(axis);
  Value mask = fresh(DType::Bool, {1, count});
  if (random_.one_in(2)) {
    const Value corners = fresh(DType::F32, {1, count, 2});
    const Value sides = fresh(DType::F32, {1, count, 2});
    const Value boxes = b_.concat({corners, b_.add(corners, b_.add(sides, 1.5))}, 2);
    const Value threshold = b_.scalar(DType::F32, random_.pick({0.0, 0.25, 0.5}));
    mask = b_.suppress(boxes, mask, threshold, b_.size(random_.pick({0, 2, 1000, 1000})));
  }
  return x.with(b_.take(x.value, b_.nonzero(b_.flatten(mask)), axis));
}

Grown Grower::trees(const Grown& x) {
  const DType dtype = x.value.dtype();
  if (x.rounded || x.value.rank() != 2 || x.value.dim(1).lower() <= 0) return x;
  const int count = random_.pick({0, 1, 3, 8, 9, 20});
  const int depth = random_.pick({0, 2, 5, 10});
  const auto forest = random_.forest(x.value.dim(1).lower(), count, depth, random_.pick({1, 2, 10, 17, 70}));
  return x.inexact(b_.tree_ensemble(b_.cast(x.value, dtype == DType::F64 ? dtype : DType::F32), forest), 8);
}

}  // namespace mlpk::testing
