// What is known about a graph's values before it runs, worked out on demand and remembered.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "formats/base/allowance.h"
#include "formats/tensor/tensor.h"
#include "packager/eval/cost.h"
#include "packager/eval/interval.h"
#include "packager/eval/symbolic.h"
#include "packager/ir/graph.h"

namespace mlpk::eval {

// For one graph, which may grow between questions. It computes no more than the limits on folding allow for a
// model of `model_bytes`. What lies beyond them is unknown, and is left to the call.
class Known {
 public:
  explicit Known(int64_t model_bytes = 0);

  // Whether a limit has kept anything unknown.
  bool met_limit() const { return met_limit_; }
  // Whether constant() may have a value. This computes nothing large.
  bool is_constant(ir::Value value) { return facts(value).is_constant; }

  // The value, if it depends on no input and no symbol. That includes a part of a shape that is constant
  // while other parts are not. A node that would fail when run has no value.
  std::optional<Tensor> constant(ir::Value value);

  // The elements, in row-major order, of a small integer or bool tensor that depends only on constants and
  // symbols. This is what folds the Shape-Gather-Concat-Reshape chains that exporters write.
  std::optional<std::vector<ir::Dim>> sizes(ir::Value value);
  // The same for floats too.
  std::optional<std::vector<Number>> numbers(ir::Value value);

  // The operand, and the element of it, that a node which moves small tensors puts at this index.
  std::optional<std::pair<ir::Value, int64_t>> origin(ir::Value value, int64_t index);

  // Bounds on every element of an integer tensor, where its producers imply any: enough to plan memory for
  // a size that is computed from data.
  struct Range {
    int64_t min = 0;
    int64_t max = 0;
  };
  std::optional<Range> range(ir::Value value);

 private:
  struct Facts {
    bool is_constant = false;
    std::optional<Tensor> tensor;      // of a constant, once it has been asked for
    std::optional<Symbolic> symbolic;  // of anything else
  };

  Facts& facts(ir::Value value);
  void analyse(const ir::Node& node);
  bool pay(const Cost& cost);
  void fold(const ir::Node& node);
  std::optional<Symbolic> symbolic(ir::Value value);
  std::optional<Interval> direct_interval(ir::Value value);
  Interval interval(ir::Value value);

  Allowance bytes_;
  Allowance steps_;
  Allowance algebra_;
  int64_t effort_ = 0;  // on formulas, so far
  bool met_limit_ = false;
  std::map<ir::Value, Facts> facts_;
  std::map<ir::Value, Interval> intervals_;
};

}  // namespace mlpk::eval
