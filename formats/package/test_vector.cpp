#include "formats/package/test_vector.h"

#include <cmath>
#include <cstring>

#include "formats/base/error.h"

namespace mlpk {
namespace {

uint64_t split_mix(uint64_t& state) {
  state += 0x9e3779b97f4a7c15;
  uint64_t bits = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

Tensor seeded_tensor(DType dtype, const manifest::TestInput& input) {
  Tensor tensor = Tensor::zeros(dtype, input.shape);
  auto state = static_cast<uint64_t>(input.seed);
  const double width = input.high - input.low;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double unit = static_cast<double>(split_mix(state) >> 11) * 0x1p-53;
    tensor.set_double(i, input.low + (is_float(dtype) ? unit * width : std::floor(unit * (width + 1))));
  }
  return tensor;
}

Tensor every_nth(const Tensor& tensor, int64_t stride) {
  if (stride < 1) fail("a test vector has the stride {}, but strides start at 1", stride);
  if (stride == 1) return tensor;
  Tensor result = Tensor::zeros(tensor.dtype(), {tensor.size() == 0 ? 0 : (tensor.size() - 1) / stride + 1});
  const int64_t size = byte_size(tensor.dtype());
  for (int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(result.mutable_data<std::byte>() + i * size, tensor.data<std::byte>() + i * stride * size,
                size);
  }
  return result;
}

}  // namespace mlpk
