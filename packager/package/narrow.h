// Applies --weights and --precision to a program, and narrows the weights of decoders where that loses
// nothing.
#pragma once

#include "packager/check/test_vectors.h"
#include "packager/package/build.h"

namespace mlpk::package {

DType dtype_of(spec::WeightFormat format);

// A task's decoder reads all its weights for each token, so its time is their size.
void halve_decoders(compose::Program& program);

// They change what the functions compute, so test vectors and --check are of the result.
void narrow(compose::Program& program, const BuildRequest& request);

// Tells the user how far a function's outputs have moved on its test vectors.
void report_errors(const std::string& function, const check::TestVectors& vectors,
                   const BuildRequest& request);

}  // namespace mlpk::package
