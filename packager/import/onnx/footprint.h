// About how many bytes are read or copied when a part of an ONNX model is imported once. Tensors of numbers
// are shared, and so do not count.
#pragma once

#include "formats/onnx/model.h"
#include "packager/import/onnx/datum.h"

namespace mlpk::import {

// These include the subgraphs within.
size_t footprint(const onnx::Attribute& attribute);
size_t footprint(const onnx::Graph& graph);

size_t footprint(const Datum& datum);

}  // namespace mlpk::import
