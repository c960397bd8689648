// The trees of a TreeEnsemble.
#pragma once

#include <cstdint>
#include <vector>

#include "packager/ir/op.h"

namespace mlpk::ir {

// Each row walks every tree from its root to a leaf. A target's result combines the votes that those
// leaves give it, in the order of the trees, and is 0 if there are none.
struct Forest {
  enum class Test : uint8_t { Leaf, Le, Lt, Ge, Gt, Eq, Ne };

  struct Vote {
    int32_t target = 0;
    double weight = 0;
    bool operator==(const Vote&) const = default;
  };

  struct Node {
    Test test = Test::Leaf;  // feature `test` threshold, compared as doubles
    int32_t feature = 0;
    double threshold = 0;
    bool nan_is_true = false;  // the outcome when the feature is NaN
    int32_t if_true = 0;       // positions in `nodes`; there are no cycles
    int32_t if_false = 0;
    std::vector<Vote> votes;  // of a leaf
    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes;
  std::vector<int32_t> roots;
  int32_t targets = 1;
  Reduction combine = Reduction::Sum;  // Sum, Min or Max
  bool operator==(const Forest&) const = default;
};

}  // namespace mlpk::ir
