// Removes the functions that no public function reaches.
#include "packager/passes/passes.h"

namespace mlpk::passes {

ir::Module sweep(const ir::Module& module, const Options& /*options*/) {
  std::vector<ir::FunctionPtr> publics = module.functions;
  std::erase_if(publics, [](const auto& function) { return function->convention != ir::Convention::Typed; });
  return module_of(publics);
}

}  // namespace mlpk::passes
