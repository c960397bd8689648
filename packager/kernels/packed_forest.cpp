#include "packager/kernels/packed_forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "formats/base/checked.h"
#include "packager/eval/combine.h"

namespace mlpk::kernels {
namespace {

using ir::Forest;
using Test = Forest::Test;

// Goes to children[1] if the feature, or its negation, is above the threshold, and on NaN to children[0].
struct Split {
  int64_t leaf = -1;  // if it is one
  int32_t feature = 0;
  bool negated = false;
  bool or_equal = false;
  double threshold = 0;
  std::array<int32_t, 2> children = {};
};

Split ordering_split(const Forest::Node& node, Test test, int32_t if_true, int32_t if_false) {
  Split split{.feature = node.feature,
              .negated = test == Test::Le || test == Test::Lt,
              .or_equal = test == Test::Le || test == Test::Ge,
              .children = {if_false, if_true}};
  if (node.nan_is_true) {
    split.negated = !split.negated;
    split.or_equal = !split.or_equal;
    split.children = {if_true, if_false};
  }
  split.threshold = split.negated ? -node.threshold : node.threshold;
  if (std::isnan(node.threshold)) {  // no number passes the node's test
    split.threshold = node.nan_is_true ? -HUGE_VAL : HUGE_VAL;
    split.or_equal = node.nan_is_true;
  }
  return split;
}

// Gives equal leaves one number.
class LeafTable {
 public:
  LeafTable(ir::Reduction combine, std::vector<std::vector<Forest::Vote>>& leaves)
      : combine_(combine), leaves_(leaves) {}

  int64_t add(const std::vector<Forest::Vote>& votes) {
    std::map<int32_t, double> totals;
    for (const Forest::Vote& vote : votes) {
      const auto [total, is_first] = totals.try_emplace(vote.target, vote.weight);
      if (!is_first) total->second = eval::combine(combine_, total->second, vote.weight);
    }
    std::vector<Forest::Vote> leaf;
    std::vector<int64_t> key;
    for (const auto& [target, weight] : totals) {
      if (weight == 0 && combine_ == ir::Reduction::Sum) continue;
      leaf.push_back({target, weight});
      key.insert(key.end(), {target, std::bit_cast<int64_t>(weight)});
    }
    const auto [number, is_new] = numbers_.try_emplace(key, std::ssize(leaves_));
    if (is_new) leaves_.push_back(leaf);
    return number->second;
  }

 private:
  ir::Reduction combine_;
  std::vector<std::vector<Forest::Vote>>& leaves_;
  std::map<std::vector<int64_t>, int64_t> numbers_;
};

// Each node's split has the node's position. The second halves of equalities follow.
std::vector<Split> splits_of(const Forest& forest, LeafTable& leaves) {
  std::vector<Split> splits(forest.nodes.size());
  for (size_t i = 0; i < forest.nodes.size(); ++i) {
    Forest::Node node = forest.nodes[i];
    if (node.test == Test::Ne) {
      std::swap(node.if_true, node.if_false);
      node.nan_is_true = !node.nan_is_true;
    }
    if (node.test == Test::Leaf) {
      splits[i].leaf = leaves.add(node.votes);
    } else if (node.test == Test::Eq || node.test == Test::Ne) {
      splits[i] = ordering_split(node, Test::Ge, static_cast<int32_t>(splits.size()), node.if_false);
      splits.push_back(ordering_split(node, Test::Le, node.if_true, node.if_false));
    } else {
      splits[i] = ordering_split(node, node.test, node.if_true, node.if_false);
    }
  }
  return splits;
}

// The largest key that goes to the first child.
int64_t threshold_key(const Split& split, DType key_type) {
  const double nearest = key_type == DType::F32 ? static_cast<float>(split.threshold) : split.threshold;
  const uint64_t magnitude = key_type == DType::F32
                                 ? std::bit_cast<uint32_t>(static_cast<float>(std::fabs(nearest)))
                                 : std::bit_cast<uint64_t>(std::fabs(nearest));
  const uint64_t half = uint64_t{1} << (info(key_type).bits - 1);
  const bool passes = split.or_equal ? nearest >= split.threshold : nearest > split.threshold;
  return static_cast<int64_t>((nearest < 0 ? half - magnitude : half + magnitude) - (passes ? 1 : 0));
}

// Which split each packed node is, tree by tree and level by level, so that the top of a tree lies together.
// Siblings must be neighbours, so a split with several parents stands once for each, with the same children.
struct Layout {
  std::vector<int32_t> splits;
  std::vector<int64_t> first_child;  // by split

  int64_t add_tree(int32_t root, const std::vector<Split>& all) {
    const int64_t start = std::ssize(splits);
    splits.push_back(root);
    for (size_t next = start; next < splits.size(); ++next) {
      const Split& split = all[splits[next]];
      if (split.leaf >= 0 || first_child[splits[next]] != 0) continue;
      first_child[splits[next]] = std::ssize(splits);
      splits.insert(splits.end(), split.children.begin(), split.children.end());
    }
    return start;
  }
};

int64_t depth_of(std::vector<int32_t> level, const std::vector<Split>& splits) {
  for (int64_t depth = 0;; ++depth) {
    std::vector<int32_t> below;
    for (const int32_t at : level) {
      if (splits[at].leaf < 0)
        below.insert(below.end(), splits[at].children.begin(), splits[at].children.end());
    }
    if (below.empty() || depth == PackedForest::kDeepest) return depth;
    std::sort(below.begin(), below.end());
    level.assign(below.begin(), std::unique(below.begin(), below.end()));
  }
}

}  // namespace

PackedForest pack_forest(const Forest& forest, DType features, int64_t group) {
  PackedForest packed;
  LeafTable leaves(forest.combine, packed.leaves);
  std::vector<Split> splits = splits_of(forest, leaves);
  std::vector<int32_t> roots = forest.roots;
  roots.resize(round_up(std::ssize(roots), group), static_cast<int32_t>(splits.size()));
  splits.push_back({.leaf = leaves.add({})});
  packed.depth = depth_of(roots, splits);

  Layout layout{{}, std::vector<int64_t>(splits.size())};
  for (const int32_t root : roots) packed.roots.push_back(layout.add_tree(root, splits));
  for (const Split& split : splits) {
    int64_t& columns = split.negated ? packed.negated : packed.plain;
    if (split.leaf < 0) columns = std::max(columns, int64_t{split.feature} + 1);
  }
  packed.column_bits =
      static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(packed.plain + packed.negated - 1, 0)));

  constexpr int64_t kMaxLeaves = int64_t{1} << 22;  // half of the f32 keys that lie above infinity's
  const bool fits = packed.column_bits + std::bit_width(layout.splits.size()) <= 32 &&
                    std::ssize(packed.leaves) <= kMaxLeaves;
  packed.key_type = fits ? features : DType::F64;
  packed.least_leaf_threshold =
      packed.key_type == DType::F32 ? (int64_t{1} << 32) - kMaxLeaves : -(int64_t{1} << 51);

  for (int64_t node = 0; node < std::ssize(layout.splits); ++node) {
    const Split& split = splits[layout.splits[node]];
    if (split.leaf >= 0) {
      packed.words.insert(packed.words.end(), {~split.leaf, node << packed.column_bits});
    } else {
      const int64_t column = split.feature + (split.negated ? packed.plain : 0);
      packed.words.insert(packed.words.end(),
                          {threshold_key(split, packed.key_type),
                           layout.first_child[layout.splits[node]] << packed.column_bits | column});
    }
  }
  return packed;
}

}  // namespace mlpk::kernels
