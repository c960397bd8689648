// Narrows a float program with the help of the user's data.
//
//   samples -> float model with hooks -> grids and covariances -> narrow model -> error on held-out samples
//                                                                    ^--- wider layers, while it is too large
//
// model.h finds the layers, survey.h and compare.h run the samples, grid.h and rounding.h choose the numbers,
// rewrite.h makes the graph, and budget.h picks the layers to widen.
#pragma once

#include "packager/package/build.h"

namespace mlpk::calibrate {

// Applies --quantize and --weights, and records the result in the program. Fails, saying what is nearest, if
// --max-error and the limits on memory cannot all be met. Trial builds wait on the disk of `destination`.
void calibrate(compose::Program& program, const package::BuildRequest& request,
               const std::string& destination);

}  // namespace mlpk::calibrate
