// A package's code with what its imports are bound to: the plan from which a runner builds its instances.
#pragma once

#include <memory>
#include <vector>

#include "runtime/loader/package.h"

namespace mlpk::loader {

// Wirings form no cycle. One may serve several slots, each of which then gets an instance of its own.
struct Wiring {
  struct Slot {
    size_t import = 0;    // among the package's imports
    size_t function = 0;  // among the callee's functions
    std::shared_ptr<const Wiring> callee;
  };

  std::shared_ptr<const OpenPackage> package;
  std::shared_ptr<const Code> code;
  std::vector<Slot> slots;  // the other imports stay unbound
};

}  // namespace mlpk::loader
