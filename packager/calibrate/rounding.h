// Rounds a matrix of weights to integers.
//
// What counts is the error of the sums, and inputs are correlated. So the weights of a filter are rounded one
// after another, and each makes up for the errors of those before it as far as its input follows theirs. This
// is GPTQ, in the form that needs one Cholesky factor: with covariance L * transpose(L) and errors e, the
// loss is |transpose(L) * e|^2, whose term k has only the errors from k on.
#pragma once

#include <vector>

#include "packager/calibrate/numbers.h"

namespace mlpk::calibrate {

struct Rounded {
  Matrix codes;       // whole numbers, in the matrix's shape
  Matrix scales;      // a column for each block
  int64_t block = 0;  // of the depth

  Matrix values() const;
};

struct Rounding {
  DType dtype = DType::I8;
  int64_t block = 0;     // or 0 for one scale in a filter, which is then positive
  Channels least_scale;  // for that case
  // Of the covariance of consecutive parts of the depth, and then again for each further tap. Without any,
  // each weight goes to the nearest code.
  std::vector<Eigen::MatrixXf> factors;
};

Rounded round_weights(const Matrix& weights, const Rounding& rounding);

}  // namespace mlpk::calibrate
