// The pointers that one call passes to its kernel. The call is written once for all variants, so they
// share this list: each adds what it needs and finds what an earlier one added.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/base/allowance.h"
#include "packager/plan/plan.h"

namespace mlpk::kernels {

// Makes a kernel's data from a constant. It is kept for other constants of that type, so it holds no
// reference.
using Derive = std::function<Tensor(const Tensor& constant)>;

struct Argument {
  DType dtype = DType::F32;
  plan::View view;   // where it points, without strides, unless it has a name
  std::string name;  // of data that the generator made
  Tensor data;
  Derive derive;     // if the data depends on nothing but the call's types and `source`
  ir::Value source;  // a constant, or absent
};

// What the weights of one target may take, for a model of this size.
Allowance weights_allowance(int64_t model_bytes);

// The data of an argument that has `derive`.
Tensor derived_data(const Argument& argument);

}  // namespace mlpk::kernels
