// Applies --stream to the models that have its dimension.
#pragma once

#include <string>
#include <vector>

#include "packager/import/import.h"

namespace mlpk::compose {

// Adds the names of the model's free dimensions to `dimensions`.
void apply_stream(import::Model& model, const import::Options& options, std::vector<std::string>& dimensions);

// Fails if --stream names none of them.
void check_stream(const import::Options& options, const std::vector<std::string>& dimensions);

}  // namespace mlpk::compose
