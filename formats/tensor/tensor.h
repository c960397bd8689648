// A dense row-major array in memory: what tensor files, constants and the interpreter exchange.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor/dtype.h"

namespace mlpk {

using Extents = std::vector<int64_t>;

// The product of the extents. Fails on a negative extent and on overflow.
int64_t element_count(std::span<const int64_t> extents);

// "f32[1,64]"
std::string describe(DType dtype, std::span<const int64_t> extents);

// Copies share their bytes, which are aligned for the element type. Only whoever has just made a tensor
// with zeros() or one of the from_ functions writes to it.
class Tensor {
 public:
  Tensor() = default;
  // Uses `data` in place, which may point into a mapping that it keeps alive; copies it if misaligned.
  Tensor(DType dtype, Extents shape, std::shared_ptr<const std::byte> data);

  static Tensor zeros(DType dtype, Extents shape);
  static Tensor from_bytes(DType dtype, Extents shape, const void* bytes);
  static Tensor from_doubles(DType dtype, Extents shape, std::span<const double> values);
  static Tensor from_ints(DType dtype, Extents shape, std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  int64_t byte_count() const { return size_ * byte_size(dtype_); }
  std::span<const std::byte> bytes() const { return {data_.get(), static_cast<size_t>(byte_count())}; }

  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(data_.get());
  }
  template <class T>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }

  // One element of any type, converted. These are slow: loops over much data use data<T>().
  // Floats become integers by truncation, saturating, with NaN as 0. Integers wrap.
  double as_double(int64_t index) const;
  int64_t as_int(int64_t index) const;
  void set_double(int64_t index, double value);
  void set_int(int64_t index, int64_t value);
  std::vector<int64_t> to_ints() const;
  std::vector<double> to_doubles() const;

  Tensor reshaped(Extents shape) const;

  // A tensor of strings is one of i64 spans, with the bytes that they point into. See text.h.
  const std::shared_ptr<const std::string>& text() const { return text_; }
  Tensor with_text(std::shared_ptr<const std::string> text) const;

  // The same type, shape and bytes.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::F32;
  Extents shape_ = {0};
  int64_t size_ = 0;
  std::shared_ptr<const std::byte> data_;
  std::shared_ptr<const std::string> text_;
};

std::string describe(const Tensor& tensor);

}  // namespace mlpk
