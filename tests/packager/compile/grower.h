// Grows one random graph a step at a time: each step applies an operation to the latest value.
//
// Floats that have been rounded differ a little between the interpreter and compiled code. They are kept
// near 1 in size and go only to operations that do not magnify that, never to a comparison or a floor.
// Floats that may be huge or NaN go only to exact operations.
#pragma once

#include "packager/ir/builder.h"
#include "tests/packager/compile/random_graph.h"

namespace mlpk::testing {

struct Grown {
  ir::Value value;
  bool rounded = false;
  bool extreme = false;
  double size = 2;  // about the largest magnitude of a float that is not extreme

  Grown with(ir::Value other) const { return {other, rounded, extreme, size}; }
  Grown inexact(ir::Value other, double new_size) const {
    return {other, is_float(other.dtype()), false, new_size};
  }
};

class Grower {
 public:
  Grower(RandomGraph& result, uint64_t seed) : result_(result), random_(seed), b_(result.graph) {}

  void grow();

 private:
  // Gives its argument back where it does not apply.
  using Step = Grown (Grower::*)(const Grown&);
  enum class Theme : uint8_t { Any, Image, Matrix, Layers, Attention };

  // random_graph.cpp
  Grown head();
  Grown start();
  Grown step(const Grown& x);
  void output(const Grown& x);
  DType any_dtype();
  ir::Dim any_size(int64_t most);
  ir::Value source(const ir::Type& type, const RandomGraph::Input& kind, bool is_constant);
  ir::Value fresh(DType dtype, const ir::Shape& shape, bool extremes = false);
  ir::Value weights(DType dtype, const ir::Shape& shape, int64_t depth);
  ir::Value indices(const ir::Shape& shape, const ir::Dim& size);
  Grown partner(const Grown& x);
  Grown tame(const Grown& x);
  Grown tame_float(const Grown& x);
  Grown branch(const Grown& x);
  Grown loop(const Grown& x);

  // grow_elementwise.cpp
  Grown unary(const Grown& x);
  Grown binary(const Grown& x);
  Grown choose(const Grown& x);
  Grown cast(const Grown& x);
  Grown positions(const Grown& x);
  Grown touchy(const Grown& x);

  // grow_movement.cpp
  Grown transpose(const Grown& x);
  Grown reshape(const Grown& x);
  Grown slice(const Grown& x);
  Grown pad(const Grown& x);
  Grown concat(const Grown& x);
  Grown index(const Grown& x);

  // grow_reductions.cpp
  Grown reduce(const Grown& x);
  Grown normalize(const Grown& x);
  Grown matmul(const Grown& x);
  Grown attention(const Grown& x);
  Grown conv(const Grown& x);
  Grown pool(const Grown& x);
  Grown channels_first(const Grown& x);
  Grown rank(const Grown& x);
  Grown select(const Grown& x);
  Grown trees(const Grown& x);
  ir::Window window(ir::Value x, ir::Ints& taps, ir::Shape& spatial);
  ir::Reduction reduction(Grown& x);

  RandomGraph& result_;
  Random random_;
  ir::Builder b_;
  Theme theme_ = Theme::Any;
  int64_t most_elements_ = 0;
  std::vector<ir::Dim> symbols_;
  std::vector<Grown> earlier_;  // in scope
  int depth_ = 0;               // of regions
};

}  // namespace mlpk::testing
