// --integer-io
#pragma once

#include "packager/calibrate/rewrite.h"

namespace mlpk::calibrate {

// Gives the public functions of a narrowed_module() int8 at the ports that are sites. The conversions that
// this adds cancel with those that the sites have.
ir::Module with_integer_ports(const ir::Module& module, const Model& model, const Grids& grids);

}  // namespace mlpk::calibrate
