// Whether an axis is a batch: whether each position along it, a row, is computed by itself and in the same
// way. Only then may rows be split over several calls.
//
// The analysis follows the axis through the graph. A reshape may merge it with others, as attention does with
// its heads, so a value's rows lie on an axis as (outer * rows + row) * inner + i. A node that reduces,
// scans, slices or multiplies along that axis mixes the rows. So does adding a table with an entry for each
// of them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "packager/ir/graph.h"

namespace mlpk::ir {

using RowAxes = std::vector<std::optional<int>>;  // by port

struct Rows {
  enum class Verdict : uint8_t { Independent, Unknown, Mixed };
  Verdict verdict = Verdict::Independent;
  std::string node;  // that mixes them
  RowAxes outputs;   // if they are independent; none for an output that has no axis of just the rows
};

// The inputs' axes all have one size, which is not 1.
Rows follow_rows(const Graph& graph, const RowAxes& inputs);

// The same for one node, where these of the values that it uses have `count` rows. Gives the axis of each
// result's rows, or nothing unless they stay independent.
std::optional<RowAxes> follow_rows(const Node& node, const std::map<Value, int>& axes, const Dim& count);

// A function of one row has nothing to mix it with.
Rows single_row(const Signature& signature);

// Writes the axes into the ports.
void record_rows(Signature& signature, const RowAxes& inputs, const Rows& rows);

// Both steps for a graph of calls, whose callees have theirs recorded.
void record_rows_of_calls(Graph& graph);

}  // namespace mlpk::ir
