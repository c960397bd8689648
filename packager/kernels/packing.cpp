#include "packager/kernels/packing.h"

#include <algorithm>

#include "formats/base/checked.h"

namespace mlpk::kernels {
namespace {

// Gives `fill` each row of each panel, its count of columns, and the source's position of its first element.
// A band of rows at a time, so that the source is read once, from front to back.
template <class Fill>
void for_each_row(const Matrices& m, int64_t steps_in_row, int panel, const Fill& fill) {
  const int64_t rows = ceil_div(m.depth, steps_in_row);
  const int64_t band_rows = m.column_stride == 1 ? 256 / steps_in_row : std::max<int64_t>(rows, 1);
  const int64_t panels = ceil_div(m.columns, panel);
  for (int64_t matrix = 0; matrix < m.count; ++matrix) {
    for (int64_t band = 0; band < rows; band += band_rows) {
      for (int64_t number = 0; number < panels; ++number) {
        for (int64_t row = band; row < std::min(band + band_rows, rows); ++row) {
          fill(((matrix * panels + number) * rows + row) * panel,
               std::min<int64_t>(panel, m.columns - number * panel),
               matrix * m.stride + row * steps_in_row * m.depth_stride + number * panel * m.column_stride,
               std::min(steps_in_row, m.depth - row * steps_in_row));
        }
      }
    }
  }
}

template <class T>
void copy_elements(const Tensor& source, const Matrices& m, int panel, Tensor& packed) {
  for_each_row(m, 1, panel, [&](int64_t to, int64_t columns, int64_t from, int64_t /*steps*/) {
    for (int64_t j = 0; j < columns; ++j)
      packed.mutable_data<T>()[to + j] = source.data<T>()[from + j * m.column_stride];
  });
}

template <class T, int kBits>
void fill_words(const Tensor& source, const Matrices& m, int panel, Tensor& packed) {
  const auto middle = static_cast<uint32_t>(middle_of(source.dtype()));
  const T* const elements = source.data<T>();
  for_each_row(m, 32 / kBits, panel, [&](int64_t to, int64_t columns, int64_t from, int64_t steps) {
    for (int64_t j = 0; j < columns; ++j) {
      uint32_t word = 0;
      for (int64_t k = 0; k < steps; ++k) {
        const uint32_t field =
            (elements[from + j * m.column_stride + k * m.depth_stride] - middle) & ((1U << kBits) - 1);
        word |= field << (kBits >= 8 ? k * kBits : k % 4 * 8 + k / 4 * kBits);
      }
      packed.mutable_data<uint32_t>()[to + j] = word;
    }
  });
}

}  // namespace

Tensor pack_panels(const Tensor& source, const Matrices& matrices, int panel) {
  Tensor packed = Tensor::zeros(source.dtype(),
                                {matrices.count, ceil_div(matrices.columns, panel), matrices.depth, panel});
  if (packed.size() == 0) return packed;
  switch (byte_size(source.dtype())) {
    case 1: copy_elements<uint8_t>(source, matrices, panel, packed); break;
    case 2: copy_elements<uint16_t>(source, matrices, panel, packed); break;
    case 4: copy_elements<uint32_t>(source, matrices, panel, packed); break;
    default: copy_elements<uint64_t>(source, matrices, panel, packed);
  }
  return packed;
}

Tensor pack_words(const Tensor& source, const Matrices& matrices, int panel) {
  const int bits = info(source.dtype()).bits;
  Tensor packed = Tensor::zeros(DType::I32, {matrices.count, ceil_div(matrices.columns, panel),
                                             ceil_div(matrices.depth * bits, 32), panel});
  switch (bits) {
    case 2: fill_words<uint8_t, 2>(source, matrices, panel, packed); break;
    case 4: fill_words<uint8_t, 4>(source, matrices, panel, packed); break;
    case 8: fill_words<uint8_t, 8>(source, matrices, panel, packed); break;
    default: fill_words<uint16_t, 16>(source, matrices, panel, packed);
  }
  return packed;
}

}  // namespace mlpk::kernels
