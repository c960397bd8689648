#include "tests/packager/compile/random.h"

#include <cmath>

#include "packager/ir/builder.h"

namespace mlpk::testing {

ir::Axes Random::permutation(int rank) {
  ir::Axes axes = ir::all_axes(rank);
  for (int i = 1; i < rank; ++i) std::swap(axes[i], axes[below(i + 1)]);
  return axes;
}

Tensor Random::tensor(DType dtype, const Extents& shape, bool extremes) {
  Tensor result = Tensor::zeros(dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const bool is_extreme = extremes && one_in(6);
    if (dtype == DType::Bool) {
      result.set_int(i, below(2));
    } else if (is_float(dtype)) {
      const double eighths = static_cast<double>(between(-16, 16)) / 8;
      result.set_double(i, is_extreme
                               ? pick<double>({NAN, HUGE_VAL, -HUGE_VAL, -0.0, 1e-40, 300, -7e4, 3e9, -1e30})
                               : eighths);
    } else if (is_extreme) {
      result.set_int(i, pick({min_value(dtype), static_cast<int64_t>(max_value(dtype)),
                              static_cast<int64_t>(engine_())}));
    } else {
      result.set_int(i, between(is_signed(dtype) ? -9 : 0, 9));
    }
  }
  return result;
}

Tensor Random::indices(DType dtype, const Extents& shape, int64_t size) {
  Tensor result = Tensor::zeros(dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i) result.set_int(i, between(-size, size - 1));
  return result;
}

int32_t Random::add_tree(ir::Forest& forest, int64_t features, int depth) {
  using Test = ir::Forest::Test;
  ir::Forest::Node node;
  if (depth == 0 || one_in(7)) {
    for (int votes = pick({0, 1, 1, 1, 3}); votes > 0; --votes) {
      node.votes.push_back({below(forest.targets), static_cast<double>(between(-999, 999)) / 1024});
    }
  } else {
    node.test = pick({Test::Le, Test::Lt, Test::Ge, Test::Gt, Test::Eq, Test::Ne});
    node.feature = below(features);
    node.threshold = static_cast<double>(between(-12, 12)) / 8;
    node.threshold += pick<double>({0, 0, 0, 0, 0, 0, 0, 0, 1e-12, -1e-12, 1e300, HUGE_VAL, -HUGE_VAL, NAN});
    node.nan_is_true = one_in(2);
    node.if_true = add_tree(forest, features, depth - 1);
    node.if_false = one_in(3) ? std::max(node.if_true - 1, 0) : add_tree(forest, features, depth - 1);
  }
  forest.nodes.push_back(node);
  return static_cast<int32_t>(forest.nodes.size()) - 1;
}

std::shared_ptr<ir::Forest> Random::forest(int64_t features, int trees, int depth, int targets) {
  auto result = std::make_shared<ir::Forest>();
  result->targets = targets;
  result->combine = pick({ir::Reduction::Sum, ir::Reduction::Sum, ir::Reduction::Min, ir::Reduction::Max});
  for (int i = 0; i < trees; ++i) result->roots.push_back(add_tree(*result, features, depth));
  return result;
}

}  // namespace mlpk::testing
