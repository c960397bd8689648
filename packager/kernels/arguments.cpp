#include "packager/kernels/arguments.h"

#include "formats/base/model_limits.h"

namespace mlpk::kernels {

Allowance weights_allowance(int64_t model_bytes) {
  return {model_limits::kPackedBytes, model_bytes, "packing its weights"};
}

Tensor derived_data(const Argument& argument) {
  return argument.derive(argument.source ? argument.source.as<ir::Constant>()->value : Tensor());
}

}  // namespace mlpk::kernels
