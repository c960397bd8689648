// The read-only data of a package for one target. Equal tensors stand once, in the order of first use, so
// that a call reads its weights front to back.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "formats/allowance.h"
#include "packager/support/by_content.h"

namespace mlpk::plan {

// What the weights of one target may take, for a model of this size.
Allowance weights_allowance(int64_t model_bytes);

class ConstantPool {
 public:
  struct Entry {
    int64_t offset = 0;
    Tensor data;
  };

  ConstantPool(int64_t alignment, int64_t model_bytes)
      : alignment_(alignment), room_(weights_allowance(model_bytes)) {}

  // Returns the byte offset. Fails once the weights pass their limit.
  int64_t add(const Tensor& data);

  const std::vector<Entry>& entries() const { return entries_; }
  int64_t size() const { return size_; }

 private:
  int64_t alignment_;
  Allowance room_;
  int64_t size_ = 0;
  std::vector<Entry> entries_;
  std::map<Tensor, int64_t, ByContent> offsets_;
};

}  // namespace mlpk::plan
