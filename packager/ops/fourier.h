// Discrete Fourier transforms. A signal's last axis has size 1 if it is real, and 2 if it is complex.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

struct Fourier {
  int axis = 0;
  ir::Dim length;  // the signal is cut, or padded with zeros, to this
  bool inverse = false;
  bool onesided = false;  // the spectrum holds only the first length / 2 + 1 bins of a real signal
};

// The inverse is divided by the length. The result is complex, except that of a one-sided inverse.
ir::Value fourier_transform(ir::Builder& b, ir::Value signal, const Fourier& fourier);

// An ir::Fourier as matrix products.
ir::Value expand_fourier(ir::Builder& b, ir::Value x, int sign);

}  // namespace mlpk::ops
