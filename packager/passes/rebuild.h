// What the passes over a module are made of: replace functions, callees first, and update every caller.
#pragma once

#include <functional>
#include <map>

#include "packager/ir/function.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {

// Gets a function with a body, whose calls are up to date. Gives the one that takes its place, which has the
// same signature, and may be one that it gave before.
using Replace = std::function<ir::FunctionPtr(const ir::FunctionPtr& function)>;

ir::Module rebuild(const ir::Module& module, const Replace& replace);

// Makes each edit to its function. The ports that it drops go from all calls of that too.
ir::Module rebuild(const ir::Module& module, const std::map<const ir::Function*, Edit>& edits);

// The same call of `callee`, which is the old callee after `edit`. Gives a value for each old result.
ir::Values redirect(ir::Builder& b, const ir::Node& call, const ir::Values& inputs,
                    const ir::FunctionPtr& callee, const Edit& edit);

}  // namespace mlpk::passes
