#include <array>
#include <cmath>
#include <numeric>

#include "packager/eval/combine.h"
#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {

Tensor compute(const ir::Reduce& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  return in_domain(call.dtype, [&]<class T>(T) {
    std::vector<T> totals(element_count(call.shape), identity<T>(op.combine, call.dtype));
    const std::array views = {dense_view(x.shape()), dense_view(call.shape)};
    for_each_run(x.shape(), views, [&](std::span<const Run> runs, int64_t count) {
      T values[kMaxRun];
      read(x, runs[0], count, values);
      for (int64_t i = 0; i < count; ++i)
        totals[runs[1][i]] = combine(op.combine, totals[runs[1][i]], values[i]);
    });
    return tensor_of(call.dtype, call.shape, totals);
  });
}

Tensor compute(const ir::Scan& op, const Call& call) {
  const Lines lines(call.shape, op.axis);
  return in_domain(call.dtype, [&]<class T>(T) {
    std::vector<T> x = read_all<T>(call.inputs[0]);
    for (int64_t line = 0; line < lines.count(); ++line) {
      const Run at = lines[line];
      for (int64_t i = 1; i < lines.length; ++i) x[at[i]] = combine(op.combine, x[at[i - 1]], x[at[i]]);
    }
    return tensor_of(call.dtype, call.shape, x);
  });
}

Tensor compute(const ir::Pool& op, const Call& call) {
  const int64_t channels = call.shape.back();
  return in_domain(call.dtype, [&]<class T>(T) {
    const std::vector<T> x = read_all<T>(call.inputs[0]);
    std::vector<T> totals(element_count(call.shape), identity<T>(op.combine, call.dtype));
    for_each_tap(op.window, op.taps, call, [&](int64_t, int64_t input, int64_t output) {
      T* total = totals.data() + output * channels;
      for (int64_t c = 0; c < channels; ++c)
        total[c] = combine(op.combine, total[c], x[input * channels + c]);
    });
    return tensor_of(call.dtype, call.shape, totals);
  });
}

Tensor compute(const ir::Softmax& op, const Call& call) {
  const Lines lines(call.shape, op.axis);
  std::vector<double> x = read_all<double>(call.inputs[0]);
  for (int64_t line = 0; line < lines.count(); ++line) {
    const Run at = lines[line];
    double largest = -HUGE_VAL;
    for (int64_t i = 0; i < lines.length; ++i) largest = combine(ir::Reduction::Max, largest, x[at[i]]);
    double sum = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      x[at[i]] = std::exp(x[at[i]] - largest);
      sum += x[at[i]];
    }
    for (int64_t i = 0; i < lines.length; ++i) x[at[i]] /= sum;
  }
  return tensor_of(call.dtype, call.shape, x);
}

Tensor compute(const ir::Normalize& op, const Call& call) {
  const size_t length = call.shape.back();
  std::vector<double> x = read_all<double>(call.inputs[0]);
  for (size_t start = 0; start < x.size(); start += length) {
    const std::span row(&x[start], length);
    if (op.center) {
      const double sum = std::accumulate(row.begin(), row.end(), 0.0);
      for (double& element : row) element -= sum / static_cast<double>(length);
    }
    const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    const double deviation = std::sqrt(squares / static_cast<double>(length) + op.epsilon);
    for (double& element : row) element /= deviation;
  }
  return tensor_of(call.dtype, call.shape, x);
}

}  // namespace mlpk::eval
