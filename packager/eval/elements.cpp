#include "packager/eval/elements.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "formats/base/error.h"
#include "formats/tensor/minifloat.h"

namespace mlpk::eval {
namespace {

template <class Stored, class T>
void read_as(const Tensor& from, Run run, int64_t count, T* to) {
  const auto* data = from.data<Stored>();
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<T>(data[run[i]]);
}

template <class Stored, class T>
void write_as(const T* from, int64_t count, Tensor& to, int64_t offset) {
  Stored* data = to.mutable_data<Stored>() + offset;
  for (int64_t i = 0; i < count; ++i) data[i] = static_cast<Stored>(from[i]);
}

// The value of every code. A float holds each exactly.
const std::vector<float>& decoding_table(DType dtype) {
  thread_local std::vector<std::vector<float>> tables(UINT8_MAX);
  std::vector<float>& table = tables[static_cast<int>(dtype)];
  if (table.empty()) {
    table.resize(size_t{1} << (8 * byte_size(dtype)));
    for (size_t code = 0; code < table.size(); ++code) {
      table[code] = static_cast<float>(decode_minifloat(dtype, code));
    }
  }
  return table;
}

void read_minifloats(const Tensor& from, Run run, int64_t count, double* to) {
  const std::vector<float>& table = decoding_table(from.dtype());
  const bool wide = byte_size(from.dtype()) == 2;
  for (int64_t i = 0; i < count; ++i) {
    to[i] = table[wide ? from.data<uint16_t>()[run[i]] : from.data<uint8_t>()[run[i]]];
  }
}

void truncate(const double* from, int64_t count, DType dtype, uint64_t* to) {
  const int64_t lowest = min_value(dtype);
  const uint64_t highest = max_value(dtype);
  for (int64_t i = 0; i < count; ++i) {
    const double x = std::isnan(from[i]) ? 0 : from[i];
    if (x <= static_cast<double>(lowest)) {
      to[i] = lowest;
    } else if (x >= static_cast<double>(highest)) {
      to[i] = highest;
    } else {
      to[i] = x < 0 ? static_cast<uint64_t>(static_cast<int64_t>(x)) : static_cast<uint64_t>(x);
    }
  }
}

// What an integer, bool or small float holds for each value.
template <class T>
void encode(const T* from, int64_t count, DType dtype, bool saturate, uint64_t* to) {
  if (dtype == DType::Bool) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i] != 0 ? 1 : 0;
  } else if (is_float(dtype)) {
    for (int64_t i = 0; i < count; ++i)
      to[i] = encode_minifloat(dtype, static_cast<double>(from[i]), saturate);
  } else if constexpr (std::is_floating_point_v<T>) {
    truncate(from, count, dtype, to);
  } else {
    const int unused = 64 - info(dtype).bits;
    const bool extend_sign = is_signed(dtype);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t high = static_cast<uint64_t>(from[i]) << unused;
      to[i] = extend_sign ? static_cast<uint64_t>(static_cast<int64_t>(high) >> unused) : high >> unused;
    }
  }
}

// Drops axes of size 1 and joins neighbours that every view walks as one. At least one axis remains.
void join_axes(Extents& space, std::vector<View>& views) {
  Extents joined = {1};
  std::vector<Extents> strides(views.size(), Extents{0});
  for (size_t axis = 0; axis < space.size(); ++axis) {
    if (space[axis] == 1) continue;
    bool continues = true;
    for (size_t v = 0; v < views.size(); ++v) {
      continues = continues && strides[v].back() == views[v].strides[axis] * space[axis];
    }
    if (!continues && joined.back() != 1) joined.push_back(1);
    joined.back() *= space[axis];
    for (size_t v = 0; v < views.size(); ++v) {
      strides[v].resize(joined.size());
      strides[v].back() = views[v].strides[axis];
    }
  }
  space = joined;
  for (size_t v = 0; v < views.size(); ++v) views[v].strides = strides[v];
}

}  // namespace

template <class T>
void read(const Tensor& from, Run run, int64_t count, T* to) {
  switch (from.dtype()) {
    case DType::Bool:
    case DType::U2:
    case DType::U4:
    case DType::U8: return read_as<uint8_t>(from, run, count, to);
    case DType::I2:
    case DType::I4:
    case DType::I8: return read_as<int8_t>(from, run, count, to);
    case DType::U16: return read_as<uint16_t>(from, run, count, to);
    case DType::I16: return read_as<int16_t>(from, run, count, to);
    case DType::U32: return read_as<uint32_t>(from, run, count, to);
    case DType::I32: return read_as<int32_t>(from, run, count, to);
    case DType::U64: return read_as<uint64_t>(from, run, count, to);
    case DType::I64: return read_as<int64_t>(from, run, count, to);
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (from.dtype() == DType::F32) return read_as<float>(from, run, count, to);
    if (from.dtype() == DType::F64) return read_as<double>(from, run, count, to);
    read_minifloats(from, run, count, to);
  } else {
    bug("{} was read as integers", describe(from));
  }
}

template <class T>
void write(const T* from, int64_t count, Tensor& to, int64_t offset, bool saturate) {
  if (to.dtype() == DType::F32) return write_as<float>(from, count, to, offset);
  if (to.dtype() == DType::F64) return write_as<double>(from, count, to, offset);
  uint64_t bits[kMaxRun];
  for (int64_t done = 0; done < count; done += kMaxRun) {
    const int64_t part = std::min(kMaxRun, count - done);
    encode(from + done, part, to.dtype(), saturate, bits);
    as_bits(to.dtype(), [&]<class Bits>(Bits) { write_as<Bits>(bits, part, to, offset + done); });
  }
}

template void read(const Tensor&, Run, int64_t, double*);
template void read(const Tensor&, Run, int64_t, int64_t*);
template void read(const Tensor&, Run, int64_t, uint64_t*);
template void write(const double*, int64_t, Tensor&, int64_t, bool);
template void write(const int64_t*, int64_t, Tensor&, int64_t, bool);
template void write(const uint64_t*, int64_t, Tensor&, int64_t, bool);

View dense_view(const Extents& shape) {
  View view{0, Extents(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    view.strides[axis] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
  }
  return view;
}

void for_each_run(const Extents& space, std::span<const View> views,
                  const std::function<void(std::span<const Run> runs, int64_t count)>& visit) {
  if (element_count(space) == 0) return;
  Extents sizes = space;
  std::vector<View> rows(views.begin(), views.end());
  join_axes(sizes, rows);

  std::vector<Run> runs(rows.size());
  Extents point(sizes.size());
  for (int axis = 0; axis >= 0;) {
    for (int64_t done = 0; done < sizes.back(); done += kMaxRun) {
      for (size_t v = 0; v < rows.size(); ++v) {
        runs[v] = {rows[v].offset + done * rows[v].strides.back(), rows[v].strides.back()};
      }
      visit(runs, std::min(kMaxRun, sizes.back() - done));
    }
    for (axis = static_cast<int>(sizes.size()) - 2; axis >= 0; --axis) {
      const int64_t step = point[axis] + 1 < sizes[axis] ? 1 : -point[axis];
      point[axis] += step;
      for (View& row : rows) row.offset += step * row.strides[axis];
      if (step == 1) break;
    }
  }
}

Lines::Lines(const Extents& shape, int axis)
    : outer(element_count(std::span(shape).first(axis))),
      length(shape[axis]),
      inner(element_count(std::span(shape).subspan(axis + 1))) {}

}  // namespace mlpk::eval
