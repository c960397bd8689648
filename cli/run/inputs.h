// From the -i arguments of `mlpack run` to one tensor for each input.
#pragma once

#include <string>
#include <vector>

#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk::cli {

// An argument is INPUT=FILE or FILE. A tensor that has an input's name in its file goes to that input, and
// other unnamed ones to the inputs that are left, in order. A missing input is a failure unless `make_up` is
// set: then it is random, with each free dimension that nothing else decides at its bound.
std::vector<Tensor> gather_inputs(const manifest::Function& function,
                                  const std::vector<std::string>& arguments, bool make_up);

}  // namespace mlpk::cli
