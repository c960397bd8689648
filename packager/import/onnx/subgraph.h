// What If, Loop and Scan share: a region takes and gives plain tensors, while a subgraph's values may be
// strings, sequences or optionals.
#pragma once

#include "packager/import/onnx/context.h"

namespace mlpk::import {

// The tensors that these consist of, in order.
Values tensors_of(const std::vector<Datum>& data);

// The inverse: `like` with these tensors in place of its own.
std::vector<Datum> with_tensors(std::vector<Datum> like, const Values& tensors);

// Whether two differ in nothing but the sizes and elements of their tensors.
bool same_structure(const Datum& a, const Datum& b);

// A bool tensor's only element, if it is known at build time.
std::optional<bool> known_truth(Context& c, Value condition);

// Imports a subgraph and checks the number of its outputs.
std::vector<Datum> call_expecting(Context& c, const onnx::Graph& graph, const std::vector<Datum>& arguments,
                                  size_t outputs);

void output_all(Context& c, const std::vector<Datum>& outputs);

}  // namespace mlpk::import
