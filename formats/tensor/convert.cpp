#include "formats/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "formats/base/error.h"
#include "formats/tensor/text.h"

namespace mlpk {
namespace {

constexpr double kLargestExact = 0x1p53;

// The float types that lack an infinity saturate, so an overflow shows only as a large error.
bool rounds_to(double value, double rounded) {
  if (!std::isfinite(value)) return std::isnan(value) ? std::isnan(rounded) : value == rounded;
  return std::abs(value) <= 1 ? std::isfinite(rounded) : std::abs(value - rounded) <= std::abs(value) / 4;
}

bool is_same_integer(const Tensor& a, const Tensor& b, int64_t index) {
  return a.as_int(index) == b.as_int(index) && (a.as_double(index) < 0) == (b.as_double(index) < 0);
}

bool convert_element(const Tensor& from, Tensor& to, int64_t i, bool written) {
  if (from.dtype() == DType::F64 && to.dtype() == DType::F32)  // as the millions of a table are
    return rounds_to(from.data<double>()[i],
                     to.mutable_data<float>()[i] = static_cast<float>(from.data<double>()[i]));
  const double value = from.as_double(i);
  if (!is_float(from.dtype()) && !is_float(to.dtype())) {
    to.set_int(i, from.as_int(i));
    return is_same_integer(from, to, i);
  }
  to.set_double(i, value);
  if (is_float(to.dtype()) && (written || is_float(from.dtype()))) return rounds_to(value, to.as_double(i));
  if (to.as_double(i) != value) return false;
  if (std::abs(value) < kLargestExact) return true;
  return !written && std::abs(value) < 0x1p63 && from.as_int(i) == to.as_int(i);
}

// How many runs of elements there are before an axis, and the bytes of one position along it.
std::pair<int64_t, int64_t> around(const Tensor& tensor, int axis) {
  const std::span shape = tensor.shape();
  return {element_count(shape.first(axis)),
          element_count(shape.subspan(axis + 1)) * byte_size(tensor.dtype())};
}

}  // namespace

Converted convert(const Tensor& tensor, DType dtype, bool written) {
  if (tensor.dtype() == dtype) return {tensor};
  Tensor result = Tensor::zeros(dtype, tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!convert_element(tensor, result, i, written)) return {result, i};
  }
  return {result};
}

Tensor take(const Tensor& tensor, int axis, std::span<const int64_t> positions) {
  Extents shape = tensor.shape();
  const int64_t size = std::exchange(shape[axis], std::ssize(positions));
  Tensor result = Tensor::zeros(tensor.dtype(), shape).with_text(tensor.text());
  if (result.size() == 0) return result;
  const auto [runs, step] = around(tensor, axis);
  std::byte* to = result.mutable_data<std::byte>();
  for (int64_t run = 0; run < runs; ++run) {
    for (const int64_t position : positions) {
      MLPK_ASSERT(position >= 0 && position < size);
      std::memcpy(to, tensor.data<std::byte>() + (run * size + position) * step, step);
      to += step;
    }
  }
  return result;
}

Tensor concatenate(std::span<const Tensor> given, int axis, int64_t size) {
  std::vector<Tensor> parts(given.begin(), given.end());
  share_text(parts);
  Extents shape = parts[0].shape();
  shape[axis] = size;
  Tensor result = Tensor::zeros(parts[0].dtype(), shape).with_text(parts[0].text());
  if (result.size() == 0) return result;
  const auto [runs, step] = around(result, axis);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t count = std::min(part.shape()[axis], size - start);
    for (int64_t run = 0; run < runs; ++run) {
      std::memcpy(result.mutable_data<std::byte>() + (run * size + start) * step,
                  part.data<std::byte>() + run * part.shape()[axis] * step, count * step);
    }
    start += count;
  }
  return result;
}

std::string position_text(std::span<const int64_t> shape, int64_t index) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    text = fmt::format("{}{}{}", index % shape[axis], text.empty() ? "" : ",", text);
  return "[" + text + "]";
}

}  // namespace mlpk
