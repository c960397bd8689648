// Generating a kernel for every variant takes milliseconds, and a deep model has thousands of layers that are
// alike. So each call is reduced to all that a generator can see of it. A call that comes to the same as an
// earlier one takes that one's kernel, with its own buffers and weights as the arguments.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "packager/lower/kernel_library.h"

namespace mlpk::lower {

// For the calls of one plan.
class KernelMemo {
 public:
  KernelUse use_for(const plan::Call& call, const std::function<KernelUse()>& generate);

 private:
  struct Entry {
    std::vector<const ir::Node*> nodes;
    ir::Values values;
    std::vector<plan::View> starts;
    KernelUse use;
  };

  std::multimap<std::vector<ir::Dim>, Entry, ir::ByNormalForm> entries_;
};

}  // namespace mlpk::lower
