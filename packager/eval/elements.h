// How the interpreter reaches the elements of a tensor of any type without a loop for each type.
//
// It computes in three domains: double for floats, int64_t for signed integers, and uint64_t for the rest.
// Elements are converted on the way in and out, a run at a time. A double has more than twice the digits
// of a float, so + - * / and sqrt computed in it and then rounded are exactly those of f32.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "formats/tensor/tensor.h"

namespace mlpk::eval {

// Calls `body` with a zero of the domain in which `dtype` is computed.
template <class Body>
auto in_domain(DType dtype, const Body& body) {
  if (is_float(dtype)) return body(0.0);
  return is_signed(dtype) ? body(int64_t{0}) : body(uint64_t{0});
}

// Calls `body` with a zero of the unsigned type of the same size, as which any element can be moved
// unchanged.
template <class Body>
void as_bits(DType dtype, const Body& body) {
  switch (byte_size(dtype)) {
    case 1: return body(uint8_t{0});
    case 2: return body(uint16_t{0});
    case 4: return body(uint32_t{0});
    default: return body(uint64_t{0});
  }
}

// The elements offset, offset + stride, ... of a tensor.
struct Run {
  int64_t offset = 0;
  int64_t stride = 1;

  int64_t operator[](int64_t i) const { return offset + i * stride; }
};

// Floats are read only as double.
template <class T>
void read(const Tensor& from, Run run, int64_t count, T* to);

// Converts as ir::Cast does.
template <class T>
void write(const T* from, int64_t count, Tensor& to, int64_t offset, bool saturate = false);

template <class T>
std::vector<T> read_all(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  read(tensor, {}, tensor.size(), values.data());
  return values;
}

template <class T>
Tensor tensor_of(DType dtype, const Extents& shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  write(values.data(), tensor.size(), tensor, 0);
  return tensor;
}

// Gives the element offset + point . strides to each point of an iteration space.
struct View {
  int64_t offset = 0;
  Extents strides;
};

// Row-major, with stride 0 on each axis of size 1, so that it also broadcasts.
View dense_view(const Extents& shape);

constexpr int64_t kMaxRun = 512;

// Covers the space in row-major order, with one run for each view and at most kMaxRun points at a time.
void for_each_run(const Extents& space, std::span<const View> views,
                  const std::function<void(std::span<const Run> runs, int64_t count)>& visit);

// A shape as [outer, length, inner] around one axis.
struct Lines {
  Lines(const Extents& shape, int axis);

  int64_t count() const { return outer * inner; }
  Run operator[](int64_t line) const { return {line / inner * length * inner + line % inner, inner}; }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace mlpk::eval
