// From an ONNX model to a graph.
#pragma once

#include <string>

#include "formats/onnx/model.h"
#include "packager/import/budget.h"
#include "packager/import/import.h"
#include "packager/import/ports.h"

namespace mlpk::import {

// Those that have an initialiser included.
std::vector<DeclaredInput> declared_inputs(const onnx::Model& model);

// Options that name nothing in this model are left alone. `path` is for messages.
ir::Graph translate(const onnx::Model& model, const std::string& path, const Options& options,
                    Budget& budget);

}  // namespace mlpk::import
