// The read-only data of a package for one target. Equal tensors stand once, in the order of first use, so
// that a call reads its weights front to back.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "packager/support/by_content.h"

namespace mlpk::plan {

class ConstantPool {
 public:
  struct Entry {
    int64_t offset = 0;
    Tensor data;
  };

  explicit ConstantPool(int64_t alignment) : alignment_(alignment) {}

  // Returns the byte offset.
  int64_t add(const Tensor& data);

  const std::vector<Entry>& entries() const { return entries_; }
  int64_t size() const { return size_; }

 private:
  int64_t alignment_;
  int64_t size_ = 0;
  std::vector<Entry> entries_;
  std::map<Tensor, int64_t, ByContent> offsets_;
};

}  // namespace mlpk::plan
