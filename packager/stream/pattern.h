// Indices that advance evenly along time, as those that cut a signal into frames or repeat its positions.
#pragma once

#include <optional>

#include "packager/eval/interpreter.h"

namespace mlpk::stream {

// The only axis whose size follows the time, or else -1.
int time_axis(const ir::Shape& shape, const ir::Symbol& time);

// Along `axis`, each group of indices is the one before it plus `advance`.
struct Pattern {
  int axis = 0;
  Tensor first;  // i64: the first group, with that axis moved to the front
  int64_t advance = 0;
};

// What finding all of a graph's patterns may take.
eval::Resources pattern_resources();

// For indices that follow from nothing but the length of the signal. They are worked out for two lengths.
std::optional<Pattern> find_pattern(const ir::Graph& graph, ir::Value indices, const ir::Symbol& time,
                                    eval::Resources& resources);

}  // namespace mlpk::stream
