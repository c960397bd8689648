// Random graphs whose results can be compared closely, however the compiler orders their arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "packager/ir/graph.h"
#include "tests/packager/compile/random.h"

namespace mlpk::testing {

struct RandomGraph {
  struct Input {
    bool extremes = false;
    std::optional<ir::Dim> indexes;  // the size of the axis that its elements index
    bool any_bytes = false;          // spread evenly over an 8-bit type
  };

  ir::Graph graph;
  std::vector<Input> inputs;
  std::vector<double> tolerances;  // by output

  // With these values of the free symbols.
  std::vector<Tensor> make_inputs(const Extents& symbols, Random& random) const;
};

RandomGraph random_graph(uint64_t seed);
RandomGraph random_quantized_graph(uint64_t seed);

}  // namespace mlpk::testing
