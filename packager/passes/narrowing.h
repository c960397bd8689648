// The passes that change results, and so run only when the user asks. Each adds its count of changes to
// `changed`.
#pragma once

#include <set>

#include "packager/passes/passes.h"

namespace mlpk::passes {

// Fewer weights are not worth narrowing for their size alone.
inline constexpr int64_t kFewestToNarrow = 1024;

// How many weights of 4 bits share a scale, or 0 if no number fits. A block may not straddle two taps, each
// of which has `channels` of the depth.
int64_t block_of_nibbles(int64_t depth, int64_t channels);

// The lookups whose tables count as weights.
std::set<const ir::Node*> embeddings(const ir::Graph& graph);

// Stores the large weights of products and of embeddings as f16, bf16, i8 or i4. With no format it changes no
// value: it takes the matrices that f16 or bf16 holds exactly.
ir::Graph narrow_weights(const ir::Graph& graph, const Options& options, std::optional<DType> format,
                         int64_t& changed);

// Rounds the operands of large f32 products to bf16.
ir::Graph round_products(const ir::Graph& graph, int64_t& changed);

}  // namespace mlpk::passes
