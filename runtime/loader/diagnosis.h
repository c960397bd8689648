// Generated code returns only a status. This works out the message by looking at the arguments again.
#pragma once

#include <string>

#include "formats/package/manifest.h"
#include "mlpk/abi.h"

namespace mlpk::loader {

struct Arguments {
  const mlpk_value* inputs = nullptr;
  size_t input_count = 0;
  const mlpk_value* outputs = nullptr;
  size_t output_count = 0;
};

struct FailedCall {
  int status = MLPK_OK;
  const mlpk_function* function = nullptr;  // from the code's registry
  const manifest::Function* details = nullptr;
  void* instance = nullptr;
  Arguments arguments;
  bool with_data = true;  // false for a call of output_shapes
  mlpk_misfit misfit = {};
};

std::string diagnose(const FailedCall& call);

}  // namespace mlpk::loader
