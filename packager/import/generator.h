// A function's random numbers. It keeps one counter as state, and each node's key is a hash of that counter,
// of the node, and of the trips of the loops around it.
#pragma once

#include <optional>

#include "packager/ir/builder.h"

namespace mlpk::import {

class Generator {
 public:
  // For ops/random.h. Nodes with the same `seed` of their own get the same key, and any others different
  // ones.
  ir::Value key(ir::Builder& b, std::optional<float> seed);

  // Makes the counter state, if a key was asked for.
  void finish(ir::Builder& b) const;

 private:
  ir::Value counter_;
  int64_t nodes_ = 0;
};

}  // namespace mlpk::import
