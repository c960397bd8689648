#include "formats/tensor/on_disk.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/spool.h"
#include "formats/tensor/convert.h"

namespace mlpk {
namespace {

constexpr int64_t kMostInMemory = int64_t{4} << 20;

// The elements are so many runs along the axis, and a position in a run has so many bytes.
std::pair<int64_t, int64_t> runs_of(const Tensor& tensor, int axis) {
  const std::span shape = tensor.shape();
  return {element_count(shape.first(axis)),
          element_count(shape.subspan(axis + 1)) * byte_size(tensor.dtype())};
}

Extents resized(Extents shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace

Tensor zeros_on_disk(DType dtype, Extents shape) {
  const int64_t bytes = checked_mul(element_count(shape), byte_size(dtype));
  if (bytes <= kMostInMemory) return Tensor::zeros(dtype, std::move(shape));
  try {
    return {dtype, shape, Spool("/dev/null").reserve(bytes)};
  } catch (const Error&) {
    return Tensor::zeros(dtype, std::move(shape));
  }
}

Tensor start_of(const Tensor& tensor, Extents shape) {
  MLPK_ASSERT(element_count(shape) <= tensor.size());
  return {
      tensor.dtype(), std::move(shape), {std::make_shared<const Tensor>(tensor), tensor.data<std::byte>()}};
}

void Joiner::add(const Tensor& part) {
  const int64_t length = part.shape()[axis_];
  const int64_t count = std::min(length, most_ - count_);
  const int64_t start = std::exchange(count_, count_ + count);
  if (part.text()) return strings_.push_back(part);
  const Extents shape = resized(part.shape(), axis_, most_);
  if (start == 0) all_ = zeros_on_disk(part.dtype(), shape);
  if (shape != all_.shape()) fail("{} cannot follow the parts of {}", describe(part), describe(all_));
  const auto [runs, step] = runs_of(part, axis_);
  for (int64_t run = 0; count * step > 0 && run < runs; ++run) {
    std::memcpy(all_.mutable_data<std::byte>() + (run * most_ + start) * step,
                part.data<std::byte>() + run * length * step, count * step);
  }
}

Tensor Joiner::finish() {
  if (!strings_.empty()) return concatenate(strings_, axis_, count_);
  const auto [runs, step] = runs_of(all_, axis_);
  auto* const bytes = all_.mutable_data<std::byte>();
  for (int64_t run = 1; count_ < most_ && count_ * step > 0 && run < runs; ++run)
    std::memmove(bytes + run * count_ * step, bytes + run * most_ * step, count_ * step);
  return start_of(all_, resized(all_.shape(), axis_, count_));
}

}  // namespace mlpk
