// A forest in the form in which one branch-free step serves every node:
//
//   node = first_child(node) + (key[column(node)] > threshold(node))
//
// Keys are unsigned integers that order as the features do, with 0 for NaN (mlpk_key_f32 in the prelude).
// So NaN always takes the first child. A test that must send it with the large values reads the key of the
// negated feature instead, and an equality becomes two tests. A leaf is its own first child and has a
// threshold above every key, so a walk that has ended stays put while its neighbours go on.
#pragma once

#include <cstdint>
#include <vector>

#include "packager/ir/forest.h"

namespace mlpk::kernels {

struct PackedForest {
  // F32, with 32-bit words, where the features are f32 and everything fits. Otherwise F64.
  DType key_type = DType::F32;

  // Two words a node: the threshold, which for a leaf is the complement of its position in `leaves`;
  // then first_child << column_bits | column.
  std::vector<int64_t> words;
  int column_bits = 0;
  int64_t least_leaf_threshold = 0;  // its set bits are set in every leaf's threshold

  // The columns are the first `plain` features, and then the negations of the first `negated`.
  int64_t plain = 0;
  int64_t negated = 0;

  std::vector<int64_t> roots;  // padded with empty trees to a multiple of the group's size
  static constexpr int64_t kDeepest = 64;
  int64_t depth = 0;  // the most steps that a walk takes, or kDeepest for more

  std::vector<std::vector<ir::Forest::Vote>> leaves;  // equal ones once; each names a target at most once
};

PackedForest pack_forest(const ir::Forest& forest, DType features, int64_t group);

}  // namespace mlpk::kernels
