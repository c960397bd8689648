// From one signature of a TFLite model to a graph.
#pragma once

#include "formats/tflite/model.h"
#include "packager/import/budget.h"
#include "packager/import/ports.h"

namespace mlpk::import::lite {

std::vector<DeclaredInput> declared_inputs(const tflite::Model& model, const tflite::Signature& signature);

// One Error lists every node that cannot be compiled. `path` is for that message.
ir::Graph translate(const tflite::Model& model, const tflite::Signature& signature, const std::string& path,
                    const Options& options, Budget& budget);

}  // namespace mlpk::import::lite
