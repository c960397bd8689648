// A node of any model format that one of the package's own functions computes.
#pragma once

#include <map>
#include <string>

#include "packager/ir/builder.h"
#include "packager/ir/function.h"

namespace mlpk::import {

using NamedNumbers = std::map<std::string, Tensor>;

// The node's operands are the function's first inputs. Each further input is the attribute of its name, or
// else one of `offered`. An attribute that no input takes is an Error.
ir::Values call_custom(ir::Builder& b, const ir::FunctionPtr& function, ir::Values operands,
                       NamedNumbers attributes, const NamedNumbers& offered = {});

}  // namespace mlpk::import
