// The read-only data of a package for one target. Equal tensors stand once, in the order of first use, so
// that a call reads its weights front to back.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/base/allowance.h"
#include "formats/tensor/by_content.h"
#include "packager/lower/summary.h"

namespace mlpk::lower {

// A tensor's place in the weights, under the name of its first use.
struct Weight {
  std::string name;
  int64_t offset = 0;
};

class ConstantPool {
 public:
  ConstantPool(int64_t alignment, int64_t model_bytes);

  // Fails once the weights pass their limit.
  Weight add(const Tensor& data, std::string name);

  const Weights& weights() const { return weights_; }

 private:
  int64_t alignment_;
  Allowance room_;
  Weights weights_;
  std::map<Tensor, Weight, ByContent> places_;
};

}  // namespace mlpk::lower
