// The values that each reader computes again, because storing them would cost more.
//
//   - What is only widened, such as dequantised bytes. Its source is smaller.
//   - A cheap function of a cache, such as its keys times a scale. Storing that would copy the cache.
//   - An attention's mask, where that is made from positions and lengths. It grows with the square of the
//   length.
#pragma once

#include <map>
#include <set>

#include "packager/plan/attention.h"

namespace mlpk::plan {

std::set<ir::Value> recomputed_values(const ir::Graph& graph,
                                      const std::map<const ir::Node*, Attention>& attentions);

}  // namespace mlpk::plan
