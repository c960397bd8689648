// Finds the outputs that are an input with some more written to it, as a decoder's caches are.
#pragma once

#include <optional>

#include "packager/ir/graph.h"

namespace mlpk::ir {

struct Append {
  int input = 0;
  int output = 0;
  // A Concat that has the input first. Or a Scatter that replaces elements of the input, perhaps after a Pad
  // at its end. Null where the output is the input itself.
  const Node* node = nullptr;
  Value added;  // the Concat's last part, or the Scatter's updates
  // The Concat's part that is already in its place. For a ring, that is the second: see stream/timeline.h.
  size_t kept = 0;
};

// What the value adds to, or else itself.
Value base_of(Value value);

std::vector<Append> find_appends(const Graph& graph);

// The free dimension that counts the positions which a call adds, if it can be 1 and can be more.
std::optional<Symbol> token_count(const Graph& graph);

}  // namespace mlpk::ir
