#include "packager/lower/constant_pool.h"

#include <algorithm>
#include <bit>

#include "formats/base/checked.h"
#include "packager/kernels/arguments.h"

namespace mlpk::lower {

ConstantPool::ConstantPool(int64_t alignment, int64_t model_bytes)
    : alignment_(alignment), room_(kernels::weights_allowance(model_bytes)) {}

Weight ConstantPool::add(const Tensor& data, std::string name) {
  const auto bytes = static_cast<uint64_t>(data.byte_count());
  if (bytes == 0) return {std::move(name)};
  // Small tensors need only stay within a cache line.
  const int64_t offset =
      round_up(weights_.size, std::min(alignment_, static_cast<int64_t>(std::bit_ceil(bytes))));
  const auto [entry, is_new] = places_.emplace(data, Weight{std::move(name), offset});
  if (is_new) {
    weights_.pieces.push_back({offset, data});
    weights_.size = checked_add(offset, data.byte_count());
    room_.require(static_cast<double>(weights_.size));
  }
  return entry->second;
}

}  // namespace mlpk::lower
