// Finds the axis of a model's inputs that is a batch (ir/rows.h), and records it in the graph's ports.
//
// A size of 1 leaves no trace in a graph: a recurrent layer of one step looks like a dense one. So where the
// model leaves an axis free and the build fixes it, the model is imported once more, with that axis free.
#pragma once

#include <functional>
#include <vector>

#include "packager/import/ports.h"

namespace mlpk::import {

using Translate = std::function<ir::Graph(const Options&)>;

// `graph` is what `translate` has given for `options`. Fails if a free dimension was set to 1 by default, and
// is no batch.
void record_batch(const std::vector<DeclaredInput>& inputs, const Options& options,
                  const Translate& translate, ir::Graph& graph);

}  // namespace mlpk::import
