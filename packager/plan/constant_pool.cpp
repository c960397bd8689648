#include "packager/plan/constant_pool.h"

#include <algorithm>
#include <bit>

#include "formats/model_limits.h"
#include "packager/support/checked.h"

namespace mlpk::plan {

Allowance weights_allowance(int64_t model_bytes) {
  return {model_limits::kPackedBytes, model_bytes, "packing its weights"};
}

int64_t ConstantPool::add(const Tensor& data) {
  const auto bytes = static_cast<uint64_t>(data.byte_count());
  if (bytes == 0) return 0;
  // Small tensors need only stay within a cache line.
  const int64_t offset = round_up(size_, std::min(alignment_, static_cast<int64_t>(std::bit_ceil(bytes))));
  if (const auto [entry, is_new] = offsets_.emplace(data, offset); !is_new) return entry->second;
  entries_.push_back({offset, data});
  size_ = checked_add(offset, data.byte_count());
  room_.require(static_cast<double>(size_));
  return offset;
}

}  // namespace mlpk::plan
