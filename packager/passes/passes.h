// The passes over one graph, and those over the functions of a package.
#pragma once

#include "packager/ir/function.h"

namespace mlpk::passes {

struct Options {
  bool optimize_size = false;
  bool keep_composites = true;
  int64_t model_bytes = 0;       // for eval::Known
  bool small_processor = false;  // see target::is_small()
};

// Each makes a new graph with the same signature, and drops what nothing uses.
ir::Graph tie(const ir::Graph& graph, const Options& options);
ir::Graph sink(const ir::Graph& graph, const Options& options);
ir::Graph quantize(const ir::Graph& graph, const Options& options);
ir::Graph fold(const ir::Graph& graph, const Options& options);
ir::Graph share(const ir::Graph& graph, const Options& options);
ir::Graph recognise(const ir::Graph& graph, const Options& options);
ir::Graph planar(const ir::Graph& graph, const Options& options);
ir::Graph layout(const ir::Graph& graph, const Options& options);
ir::Graph tabulate(const ir::Graph& graph, const Options& options);
ir::Graph simplify(const ir::Graph& graph, const Options& options);
ir::Graph step(const ir::Graph& graph, const Options& options);
ir::Graph expand(const ir::Graph& graph, const Options& options);

// Each makes a new module. Only Internal functions change their signatures, or come and go.
ir::Module specialise(const ir::Module& module, const Options& options);
ir::Module prune(const ir::Module& module, const Options& options);
ir::Module merge(const ir::Module& module, const Options& options);
ir::Module sweep(const ir::Module& module, const Options& options);

}  // namespace mlpk::passes
