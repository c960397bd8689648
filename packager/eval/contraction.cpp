// Floats accumulate in double and integers in uint64_t, whose low bits are right for every narrower type.
#include <algorithm>
#include <array>

#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

// c[n] += a[depth] x b[depth, n], where b's rows are `stride` apart. Taking four rows at a time spares most
// of the loads and stores of c.
template <class T>
void add_product(T* __restrict c, const T* a, const T* b, int64_t stride, int64_t depth, int64_t n) {
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    const T* row = b + k * stride;
    for (int64_t j = 0; j < n; ++j) {
      c[j] += (a[k] * row[j] + a[k + 1] * row[j + stride]) +
              (a[k + 2] * row[j + 2 * stride] + a[k + 3] * row[j + 3 * stride]);
    }
  }
  for (; k < depth; ++k) {
    for (int64_t j = 0; j < n; ++j) c[j] += a[k] * b[k * stride + j];
  }
}

// c[m, n] += a[m, depth] x the matrix of b at `offset`, which is converted a cache-sized block at a time.
template <class T>
void add_matrix_product(T* c, const T* a, const Tensor& b, bool transposed, int64_t offset, int64_t m) {
  constexpr int64_t kRows = 16;
  constexpr int64_t kColumns = 192;
  const int64_t depth = b.shape()[b.rank() - (transposed ? 1 : 2)];
  const int64_t n = b.shape()[b.rank() - (transposed ? 2 : 1)];
  const int64_t band_rows = transposed ? depth : 16 * kRows;  // so that a large b is paged in once
  T block[kRows * kColumns];
  for (int64_t band = 0; band < depth; band += band_rows) {
    for (int64_t j = 0; j < n; j += kColumns) {
      const int64_t columns = std::min(kColumns, n - j);
      for (int64_t k = band; k < std::min(band + band_rows, depth); k += kRows) {
        const int64_t rows = std::min(kRows, depth - k);
        for (int64_t row = 0; row < rows; ++row) {
          const Run run =
              transposed ? Run{offset + j * depth + k + row, depth} : Run{offset + (k + row) * n + j};
          read(b, run, columns, block + row * columns);
        }
        for (int64_t i = 0; i < m; ++i)
          add_product(c + i * n + j, a + i * depth + k, block, columns, rows, columns);
      }
    }
  }
}

View matrices_view(const Extents& shape) {
  View view = dense_view(shape);
  view.strides.resize(shape.size() - 2);
  return view;
}

template <class T>
Tensor matmul(const Call& call, bool transposed) {
  // The left operand may be the weights, so it too is converted in blocks.
  constexpr int64_t kRows = 256;
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  const int64_t m = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape().back();
  std::vector<T> block(a.size() == 0 ? 0 : std::min(m, kRows) * depth);
  std::vector<T> c(element_count(call.shape));
  const Extents batch(call.shape.begin(), call.shape.end() - 2);
  const std::array views = {matrices_view(call.shape), matrices_view(call.inputs[0].shape()),
                            matrices_view(b.shape())};
  for_each_run(batch, views, [&](std::span<const Run> runs, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = 0; row < m; row += kRows) {
        const int64_t rows = std::min(kRows, m - row);
        read(a, {runs[1][i] + row * depth}, rows * depth, block.data());
        add_matrix_product(c.data() + runs[0][i] + row * call.shape.back(), block.data(), b, transposed,
                           runs[2][i], rows);
      }
    }
  });
  return tensor_of(call.dtype, call.shape, c);
}

template <class T>
Tensor conv(const ir::Conv& op, const Call& call) {
  const std::vector<T> x = read_all<T>(call.inputs[0]);
  const Extents& filter = call.inputs[1].shape();
  Tensor weights = Tensor::zeros(std::is_floating_point_v<T> ? DType::F64 : DType::U64, filter);
  read(call.inputs[1], {}, weights.size(), weights.mutable_data<T>());
  const int64_t depth = filter[filter.size() - 2];
  const int64_t maps = filter.back();
  const int64_t width = maps / op.groups;
  std::vector<T> y(element_count(call.shape));

  const Extents taps(filter.begin(), filter.end() - 2);
  for_each_tap(op.window, taps, call, [&](int64_t tap, int64_t input, int64_t output) {
    const T* a = x.data() + input * depth * op.groups;
    const T* b = weights.data<T>() + tap * depth * maps;
    T* c = y.data() + output * maps;
    if (depth == 1 && width == 1) {
      for (int64_t g = 0; g < maps; ++g) c[g] += a[g] * b[g];
    } else {
      for (int64_t g = 0; g < op.groups; ++g) {
        add_product(c + g * width, a + g * depth, b + g * width, maps, depth, width);
      }
    }
  });
  return tensor_of(call.dtype, call.shape, y);
}

}  // namespace

Tensor compute(const ir::MatMul& /*op*/, const Call& call, bool transposed) {
  return is_float(call.dtype) ? matmul<double>(call, transposed) : matmul<uint64_t>(call, transposed);
}

Tensor compute(const ir::Conv& op, const Call& call) {
  return is_float(call.dtype) ? conv<double>(op, call) : conv<uint64_t>(op, call);
}

}  // namespace mlpk::eval
