#include "packager/compose/streams.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/ir/verifier.h"
#include "packager/stream/stream.h"

namespace mlpk::compose {

void apply_stream(import::Model& model, const import::Options& options,
                  std::vector<std::string>& dimensions) {
  const ir::Signature& signature = model.graph.signature;
  const auto free = std::span(signature.symbols).first(signature.free_symbols);
  for (const ir::Symbol& symbol : free) {
    if (!contains(dimensions, symbol.name)) dimensions.push_back(symbol.name);
  }
  const auto time = std::ranges::find(free, options.stream, &ir::Symbol::name);
  if (time == free.end()) return;
  try {
    const import::SizeRange blocks = import::block_range(*time);
    model.graph = stream::by_blocks(model.graph, *time, blocks.min, blocks.max);
  } catch (const Error& error) {
    fail("{} cannot be compiled with --stream {}\n  {}", model.path, printable(time->name), error.what());
  }
  ir::verify(model.graph);
}

void check_stream(const import::Options& options, const std::vector<std::string>& dimensions) {
  if (!options.stream || contains(dimensions, *options.stream)) return;
  fail("--stream names {}, but no model has such a free dimension{}", quote(*options.stream),
       dimensions.empty()
           ? "\n  export the model with a free length, and give the sizes of a block with --dim or --shape"
           : suggest_and_list(*options.stream, dimensions, "free dimensions"));
}

}  // namespace mlpk::compose
