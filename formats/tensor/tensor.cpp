#include "formats/tensor/tensor.h"

#include <cmath>
#include <cstring>

#include <fmt/format.h>
#include "formats/base/error.h"
#include "formats/base/paging.h"
#include "formats/tensor/minifloat.h"

namespace mlpk {
namespace {

// Leaves room to multiply a count by an element's size without overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

std::string bracketed(std::span<const int64_t> extents) {
  return fmt::format("[{}]", fmt::join(extents, ","));
}

int64_t truncate(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(min_value(dtype))) return min_value(dtype);
  if (value >= static_cast<double>(max_value(dtype))) return static_cast<int64_t>(max_value(dtype));
  return value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value));
}

// Keeps as many low bits as the type has, and extends its sign.
int64_t wrap(int64_t value, DType dtype) {
  const int unused = 64 - info(dtype).bits;
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return is_signed(dtype) ? static_cast<int64_t>(high) >> unused : static_cast<int64_t>(high >> unused);
}

int64_t read_bits(const Tensor& tensor, int64_t index) {
  const int64_t size = byte_size(tensor.dtype());
  int64_t bits = 0;
  std::memcpy(&bits, tensor.data<std::byte>() + index * size, size);
  return wrap(bits, tensor.dtype());
}

void write_bits(Tensor& tensor, int64_t index, int64_t bits) {
  const int64_t size = byte_size(tensor.dtype());
  std::memcpy(tensor.mutable_data<std::byte>() + index * size, &bits, size);
}

}  // namespace

int64_t element_count(std::span<const int64_t> extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) {
    if (extent < 0) fail("the shape {} has a negative extent", bracketed(extents));
    if (__builtin_mul_overflow(count, extent, &count) || count > kMaxElements) {
      fail("the shape {} has too many elements", bracketed(extents));
    }
  }
  return count;
}

std::string describe(DType dtype, std::span<const int64_t> extents) {
  return std::string(name(dtype)) + bracketed(extents);
}

Tensor::Tensor(DType dtype, Extents shape, std::shared_ptr<const std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), data_(std::move(data)) {
  if (reinterpret_cast<uintptr_t>(data_.get()) % byte_size(dtype_) != 0) {
    data_ = from_bytes(dtype_, shape_, data_.get()).data_;
  }
}

Tensor Tensor::zeros(DType dtype, Extents shape) {
  std::shared_ptr<std::byte> memory = allocate_zeros(element_count(shape) * byte_size(dtype));
  if (!memory) fail("there is not enough memory for a tensor of {}", describe(dtype, shape));
  return {dtype, std::move(shape), std::move(memory)};
}

Tensor Tensor::from_bytes(DType dtype, Extents shape, const void* bytes) {
  Tensor tensor = zeros(dtype, std::move(shape));
  if (tensor.size_ > 0) std::memcpy(tensor.mutable_data<std::byte>(), bytes, tensor.byte_count());
  return tensor;
}

Tensor Tensor::from_doubles(DType dtype, Extents shape, std::span<const double> values) {
  Tensor tensor = zeros(dtype, std::move(shape));
  MLPK_ASSERT(tensor.size_ == std::ssize(values));
  for (int64_t i = 0; i < tensor.size_; ++i) tensor.set_double(i, values[i]);
  return tensor;
}

Tensor Tensor::from_ints(DType dtype, Extents shape, std::span<const int64_t> values) {
  Tensor tensor = zeros(dtype, std::move(shape));
  MLPK_ASSERT(tensor.size_ == std::ssize(values));
  for (int64_t i = 0; i < tensor.size_; ++i) tensor.set_int(i, values[i]);
  return tensor;
}

double Tensor::as_double(int64_t index) const {
  if (dtype_ == DType::F32) return data<float>()[index];
  if (dtype_ == DType::F64) return data<double>()[index];
  if (dtype_ == DType::U64) return static_cast<double>(data<uint64_t>()[index]);
  const int64_t bits = read_bits(*this, index);
  return is_float(dtype_) ? decode_minifloat(dtype_, bits) : static_cast<double>(bits);
}

int64_t Tensor::as_int(int64_t index) const {
  return is_float(dtype_) ? truncate(as_double(index), DType::I64) : read_bits(*this, index);
}

void Tensor::set_double(int64_t index, double value) {
  if (dtype_ == DType::F32) {
    mutable_data<float>()[index] = static_cast<float>(value);
  } else if (dtype_ == DType::F64) {
    mutable_data<double>()[index] = value;
  } else if (is_float(dtype_)) {
    write_bits(*this, index, encode_minifloat(dtype_, value));
  } else {
    write_bits(*this, index, dtype_ == DType::Bool ? int64_t{value != 0} : truncate(value, dtype_));
  }
}

void Tensor::set_int(int64_t index, int64_t value) {
  if (is_integer(dtype_)) {
    write_bits(*this, index, wrap(value, dtype_));
  } else {
    set_double(index, static_cast<double>(value));
  }
}

std::vector<int64_t> Tensor::to_ints() const {
  std::vector<int64_t> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = as_int(i);
  return values;
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = as_double(i);
  return values;
}

Tensor Tensor::reshaped(Extents shape) const {
  MLPK_ASSERT(element_count(shape) == size_);
  return Tensor(dtype_, std::move(shape), data_).with_text(text_);
}

Tensor Tensor::with_text(std::shared_ptr<const std::string> text) const {
  Tensor result = *this;
  result.text_ = std::move(text);
  return result;
}

std::string describe(const Tensor& tensor) {
  const std::string type = describe(tensor.dtype(), tensor.shape());
  return tensor.text() ? "string" + type.substr(type.find('[')) : type;
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ && text_ == other.text_ &&
         (data_ == other.data_ || size_ == 0 ||
          std::memcmp(data_.get(), other.data_.get(), byte_count()) == 0);
}

}  // namespace mlpk
