#include "packager/plan/constant_pool.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "packager/support/checked.h"

namespace mlpk::plan {

int64_t ConstantPool::add(const Tensor& data) {
  const std::string_view bytes(data.data<char>(), data.byte_count());
  if (bytes.empty()) return 0;
  const size_t hash = std::hash<std::string_view>()(bytes);
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    const Entry& entry = entries_[it->second];
    if (std::string_view(entry.data.data<char>(), entry.data.byte_count()) == bytes) return entry.offset;
  }
  // Small tensors need only stay within a cache line.
  const int64_t offset =
      round_up(size_, std::min(alignment_, static_cast<int64_t>(std::bit_ceil(bytes.size()))));
  by_hash_.emplace(hash, entries_.size());
  entries_.push_back({offset, data});
  size_ = checked_add(offset, data.byte_count());
  return offset;
}

}  // namespace mlpk::plan
