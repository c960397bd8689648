// Decides which values go to memory, where, and which kernel computes each of the others.
//
// The graph is read backwards, so a value is reached after all its users have said what they need of it.
//
//   - A computed value that one kernel reads, each element once, is computed inside that kernel.
//   - A contraction, pool, reduction, softmax or normalisation whose result one plain kernel reads in order
//     becomes that kernel's anchor. Those are the anchors that take an epilogue.
//   - Views cost nothing: they pass what is needed of them on to their input. So do the values of
//   recompute.h.
//   - A Concat, or a region's result, asks for a value to be copied to some place. Where it can, the value
//     moves in: it is computed there, and the copy is dropped.
//
// In relu(conv(x) + bias) as a part of a Concat, the Relu moves into its slice, and takes in the Add and
// then the Conv: one kernel, and no buffer but the Concat's.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "packager/plan/attention.h"
#include "packager/plan/plan.h"

namespace mlpk::plan {

// One kernel.
struct Group {
  ir::Values results;
  std::vector<View> destinations;
  const ir::Region* region = nullptr;
  const ir::Node* anchor = nullptr;
  bool is_copy = false;    // its result may also be in memory elsewhere, and is then read from there
  bool exclusive = false;  // the destination is overwritten later, so it suits a value with no other use
  bool dropped = false;
  int size = 0;
  Attention attention;
  std::set<const ir::Node*> absorbed;  // computed here, even if they are stored for another reader
  int64_t journal = 0;                 // see Call
};

struct Fusion {
  std::vector<Buffer> buffers;
  std::vector<Group> groups;
  std::map<const ir::Node*, std::vector<int>> groups_at;       // run at the node; before it, for a Loop
  std::map<const ir::Region*, std::vector<int>> groups_after;  // run at the region's end
  std::map<ir::Value, View> homes;                             // of the values that are stored
  std::map<ir::Value, View> strided;                           // of the views that are read through strides
  std::map<const ir::Node*, std::vector<View>>
      loop_results;                            // where a trip leaves what it carries and stacks
  std::map<const ir::Node*, View> workspaces;  // of each call that is made
  std::set<ir::Value> tables;                  // see Call

  // The value's home, or for a view that a kernel reads through strides, those.
  std::optional<View> find(ir::Value value) const;
};

// Its buffers are numbered after `earlier`.
Fusion fuse(const ir::Graph& graph, const Options& options, const std::vector<Cache>& caches,
            std::vector<Buffer> earlier);

// A scalar's value, if that needs no kernel.
std::optional<ir::Dim> known_scalar(ir::Value value);

}  // namespace mlpk::plan
