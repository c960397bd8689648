// Tensors that are as long as a user's data, such as a recording or the results of many calls. A large one
// lies in an unnamed file in $TMPDIR, so that the system can take its pages back. Where that has no room, it
// takes memory.
#pragma once

#include <vector>

#include "formats/tensor/tensor.h"

namespace mlpk {

Tensor zeros_on_disk(DType dtype, Extents shape);

// The first elements of a tensor, in the same bytes.
Tensor start_of(const Tensor& tensor, Extents shape);

// Concatenates parts as they come. They must be alike but for that axis.
class Joiner {
 public:
  // What comes after `most` positions is dropped.
  Joiner(int axis, int64_t most) : axis_(axis), most_(most) {}

  void add(const Tensor& part);
  Tensor finish();  // once, after at least one part

 private:
  int axis_;
  int64_t most_;
  int64_t count_ = 0;
  Tensor all_;                   // with room for the most
  std::vector<Tensor> strings_;  // whose bytes are joined at the end
};

}  // namespace mlpk
