// From what files hold to one tensor for each input.
#pragma once

#include <vector>

#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"
#include "runtime/feed/batches.h"
#include "runtime/feed/source.h"

namespace mlpk::feed {

struct Inputs {
  std::vector<Tensor> tensors;         // they may have more rows than one call takes
  spec::Preprocessing picture;         // how the first picture among them was read
  std::optional<int64_t> sample_rate;  // at which the model gets a recording, if there is one
  std::map<size_t, Cut> cuts;          // of its windows, as Batches takes them
};

// A missing input is a failure unless `make_up` is set: then it is random, with each free dimension that
// nothing else decides at its bound.
Inputs gather_inputs(const manifest::Function& function, const std::vector<std::optional<Given>>& slots,
                     const Reading& reading, bool make_up);

}  // namespace mlpk::feed
