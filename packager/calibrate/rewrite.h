// A model's functions once its layers have their formats.
#pragma once

#include "packager/calibrate/format.h"

namespace mlpk::calibrate {

using Grids = std::vector<std::optional<Grid>>;  // by site

// The ports are still floats.
ir::Module narrowed_module(const Model& model, const Grids& grids, const Choices& choices);

// --integer-io. Gives the public functions of a narrowed_module() int8 at the ports that are sites. The
// conversions that this adds cancel with those that the sites have.
ir::Module with_integer_ports(const ir::Module& module, const Model& model, const Grids& grids);

}  // namespace mlpk::calibrate
