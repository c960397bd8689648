// The graph passes. Each makes a new graph with the same signature, and drops what nothing uses.
#pragma once

#include "packager/ir/graph.h"

namespace mlpk::passes {

struct Options {
  bool optimize_size = false;
  bool keep_composites = true;
};

ir::Graph quantize(const ir::Graph& graph, const Options& options);
ir::Graph fold(const ir::Graph& graph, const Options& options);
ir::Graph share(const ir::Graph& graph, const Options& options);
ir::Graph recognise(const ir::Graph& graph, const Options& options);
ir::Graph layout(const ir::Graph& graph, const Options& options);
ir::Graph simplify(const ir::Graph& graph, const Options& options);
ir::Graph expand(const ir::Graph& graph, const Options& options);

}  // namespace mlpk::passes
