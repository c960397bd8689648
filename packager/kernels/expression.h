// Writes the code that computes one element, or one vector, of a fused value.
//
// It walks back from the value, changing the index at each view, until it reaches memory or the anchor.
// A vector is computed with vector instructions where its nodes have them and its memory is contiguous.
// Any part for which that fails is computed lane by lane, so every expression has a vector form.
#pragma once

#include <optional>
#include <vector>

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// For one point in the code: it remembers the variables that it has made there.
class Evaluator {
 public:
  explicit Evaluator(Kernel& kernel, std::optional<Lanes> lanes = std::nullopt);

  Expr scalar(ir::Value value, const Index& index);
  Expr vector(ir::Value value, const Index& index);  // a mask for a bool value

  // Computes and stores the kernel's result. With an anchor, `index` is in the anchor's shape and
  // `anchor_value` is its element or vector there.
  void store(const Index& index, const Expr& anchor_value);

 private:
  struct Known {
    ir::Value value;
    Index index;
    Expr expr;
  };

  Expr evaluate(ir::Value value, const Index& index, bool as_vector);
  Expr compute(ir::Value value, const Index& index, bool as_vector);
  Expr load(ir::Value value, const Index& index, bool as_vector);
  Expr elementwise(const ir::Node& node, const Index& index, bool as_vector);
  Expr conversion(const ir::Node& node, const Index& index, bool as_vector);
  Expr pad(const ir::Node& node, const Index& index, bool as_vector);
  Expr gather(const ir::Node& node, const Index& index, bool as_vector);
  Expr sizes(const ir::Node& node, const Index& index);
  Expr guarded(const Expr& condition, const Expr& otherwise, const std::function<Expr()>& value);
  Expr by_lanes(ir::Value value, const Index& index);
  void each_lane(const Index& index, const std::function<void(const Index&)>& body);
  bool computes_on_vectors(const ir::Node& node) const;
  bool varies(const Dim& position) const;
  bool varies(const Index& index) const;

  Kernel& kernel_;
  kir::Builder& code_;
  Lanes lanes_;
  std::optional<ir::Symbol> lane_symbol_;  // absent where there is only one lane
  bool has_lanes_;
  Dim lane_ = 0;  // within each_lane()
  Expr anchor_value_;
  std::vector<Known> known_;
};

// The index in `from` of the element that has `index` in `to`.
Index before_reshape(const Index& index, const ir::Shape& from, const ir::Shape& to);

// Asks for an element's cache line, if the value is a view of memory. The element need not exist.
void prefetch_element(Kernel& kernel, ir::Value value, const Index& index);

// The index into an operand that broadcasts, or into its first axes.
Index stretched(Index index, ir::Value operand);

// The first `count` lanes at an address, in its own type. The count is the variant's width where that is all
// of them.
Expr load_vector(const Expr& address, const Dim& count, int width);
Expr store_vector(const Expr& address, const Expr& value, const Dim& count, int width);

}  // namespace mlpk::kernels
