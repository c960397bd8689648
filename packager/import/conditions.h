// What a graph requires of its free dimensions, found by trying sizes on its Require nodes.
#pragma once

#include <utility>
#include <vector>

#include "packager/import/batch.h"

namespace mlpk::import {

// A free size that is 1 at a call broadcasts. Allowing for that costs a gather and longer formulas, and
// mostly a later node needs the sizes equal anyway. So a model is first imported with no size stretching, and
// again only if two have met. Then a dimension stretches if some call can succeed in which it does.
using Meetings = std::vector<std::pair<ir::Dim, ir::Dim>>;  // a size that could stretch, and the other

// For Options::may_stretch in the first import. It says no, but for a size that is never above 1.
std::function<bool(const ir::Dim&, const ir::Dim&)> collect_into(Meetings& meetings);

// Replaces the graph of the first import, if need be.
void let_sizes_stretch(const Meetings& meetings, Options options, const Translate& translate,
                       ir::Graph& graph);

// Sets the `step` and `first` of each free dimension that has such a rule.
void record_size_rules(ir::Graph& graph);

}  // namespace mlpk::import
