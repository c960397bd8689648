// Copies of a graph that give its inner values as outputs.
//
// A probe is a value that is compared: what one of the model's nodes hands to another, a result, and whatever
// a discontinuous operation or a size depends on. What no input's values affect is not a probe, nor is a mere
// change of shape.
#pragma once

#include <set>
#include <vector>

#include "packager/ir/graph.h"

namespace mlpk::check {

// The graph with each If outside a loop replaced by one of its branches: the first, for those in `taken`.
// The conditions follow the graph's own results.
ir::Graph straighten(const ir::Graph& graph, const std::set<const ir::Node*>& taken);

struct Probe {
  ir::Value value;
  std::set<ir::Value> operands;  // the probes and parameters that it is computed from
  bool has_step = false;         // whether a discontinuous operation lies between those and it
};

// In the region's order.
std::vector<Probe> probes_of(const ir::Graph& graph, const ir::Region& region);

// The value that this one only reshapes or repeats.
ir::Value source_of(ir::Value value);

// The same inputs, and these values of the body as outputs.
ir::Graph with_outputs(const ir::Graph& graph, const ir::Values& values);

// The same inputs. Output i stacks `values[i]`, of the region of a loop in the body, over `trips` trips.
ir::Graph with_trips(const ir::Graph& graph, const ir::Node& loop, const ir::Values& values, int64_t trips);

}  // namespace mlpk::check
