// The graph of a pipeline, which only calls its stages.
#pragma once

#include "packager/compose/signatures.h"
#include "packager/compose/wiring.h"

namespace mlpk::compose {

// The pipeline's inputs take their types from the first stage that reads them, and each stage's state becomes
// the pipeline's own. A free dimension has the range in `ranges`, or else the widest that all stages take.
ir::Graph pipeline_graph(const Wiring& wiring, const Ranges& ranges, const Place& place);

}  // namespace mlpk::compose
