// Runs the samples through the float model, to gather what the formats are fitted to.
#pragma once

#include "packager/calibrate/bench.h"
#include "packager/calibrate/rewrite.h"

namespace mlpk::calibrate {

// The float model, with a hook on each site and on each layer's activations.
ir::Module hooked_module(const Model& model);

struct Survey {
  Grids grids;
  std::vector<Evidence> evidence;  // by layer
  std::vector<double> products;    // by layer, for a sample
};

Survey survey(const Bench& bench);

}  // namespace mlpk::calibrate
