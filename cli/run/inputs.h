// From the -i arguments of `mlpack run` to one tensor for each input.
#pragma once

#include <vector>

#include "cli/run/reading.h"
#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk::cli {

struct Inputs {
  std::vector<Tensor> tensors;  // they may have more rows than one call takes
  spec::Preprocessing picture;  // how the first picture among them was read
  bool has_recording = false;
};

// A missing input is a failure unless `make_up` is set: then it is random, with each free dimension that
// nothing else decides at its bound.
Inputs gather_inputs(const manifest::Function& function, const Values& arguments, const Reading& reading,
                     bool make_up);

}  // namespace mlpk::cli
