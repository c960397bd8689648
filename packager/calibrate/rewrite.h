// A model's functions once its layers have their formats.
#pragma once

#include "packager/calibrate/format.h"

namespace mlpk::calibrate {

struct Choice {
  Format format;
  const Narrowed* narrowed = nullptr;  // null if the layer stays as it is
};

using Grids = std::vector<std::optional<Grid>>;  // by site

// There is a choice for each layer. The ports are still floats.
ir::Module narrowed_module(const Model& model, const Grids& grids, const std::vector<Choice>& choices);

}  // namespace mlpk::calibrate
