// Turns a function of one long signal into a function of its next block: `--stream`.
//
// The graph is imported for a signal far longer than any of its windows, so its formulas are those of the
// middle of a signal. Each value that runs along time then becomes a block with a clock (clock.h). A window
// reads what it still needs of earlier blocks from state (timeline.h), and a recurrent layer keeps what it
// carries. The signal never ends, so padding after it is dropped.
#pragma once

#include "packager/ir/graph.h"

namespace mlpk::stream {

// `time` is one of the graph's free dimensions, and a block has `least` to `most` of its positions. Throws
// Error, with its name, for a node that cannot stream.
ir::Graph by_blocks(const ir::Graph& graph, const ir::Symbol& time, int64_t least, int64_t most);

}  // namespace mlpk::stream
