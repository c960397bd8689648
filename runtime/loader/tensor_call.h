// A call through the loader's public API, with this project's tensors on both sides.
#pragma once

#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "formats/tensor/dlpack.h"
#include "mlpk/loader.hpp"

namespace mlpk {

class TensorCall {
 public:
  // One input for each of the function's, in order. The runner must outlive the call.
  TensorCall(Runner& runner, const std::string& function, std::vector<Tensor> inputs)
      : call_(runner, function), inputs_(std::move(inputs)) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor& input = inputs_[i];
      call_.set_input(call_.function().inputs[i].name, input.bytes().data(), to_dlpack(input.dtype()),
                      input.shape());
    }
  }

  void run() { call_.run(); }

  // Copies of the last run's results.
  Tensor output(size_t position) const { return from_dlpack(call_.output(position)); }
  std::vector<Tensor> outputs() const {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < call_.function().output_count; ++i) tensors.push_back(output(i));
    return tensors;
  }

 private:
  Call call_;
  std::vector<Tensor> inputs_;
};

inline std::vector<Tensor> call_once(Runner& runner, const manifest::Function& function,
                                     const std::vector<Tensor>& inputs) {
  TensorCall call(runner, function.name, inputs);
  call.run();
  return call.outputs();
}

}  // namespace mlpk
