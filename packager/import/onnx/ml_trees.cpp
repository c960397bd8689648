#include <algorithm>
#include <cmath>
#include <map>

#include "formats/base/suggest.h"
#include "packager/import/onnx/ml_scores.h"
#include "packager/ir/forest.h"

namespace mlpk::import {

namespace {

using ir::Forest;
using Test = Forest::Test;

// In the order of the numbers that TreeEnsemble has for them.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };
constexpr std::array kTests = {Test::Le, Test::Lt, Test::Ge, Test::Gt, Test::Eq, Test::Ne};
constexpr std::array<std::string_view, 6> kTestNames = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};

// ---- What both encodings share

int32_t checked_index(int64_t index, int64_t count, std::string_view what) {
  if (index < 0 || index >= std::min<int64_t>(count, INT32_MAX)) {
    fail("{} holds {}; expected 0 to {}", what, index, count - 1);
  }
  return static_cast<int32_t>(index);
}

Ints int_column(Context& c, const std::string& attribute, size_t count) {
  return with_count(c.ints_attr(attribute), count, attribute);
}

Forest::Node branch(Test test, int32_t feature, double threshold, bool missing_is_true) {
  // NaN differs from every threshold.
  return {.test = test,
          .feature = feature,
          .threshold = threshold,
          .nan_is_true = missing_is_true || test == Test::Ne};
}

// Removes nodes that nothing leads to until none is left, which a cycle prevents.
void expect_no_cycle(const Forest& forest) {
  std::vector<int> parents(forest.nodes.size());
  for (const Forest::Node& node : forest.nodes) {
    if (node.test == Test::Leaf) continue;
    ++parents[node.if_true];
    ++parents[node.if_false];
  }
  std::vector<size_t> removed;
  for (size_t i = 0; i < parents.size(); ++i) {
    if (parents[i] == 0) removed.push_back(i);
  }
  for (size_t i = 0; i < removed.size(); ++i) {
    const Forest::Node& node = forest.nodes[removed[i]];
    if (node.test == Test::Leaf) continue;
    for (const int32_t child : {node.if_true, node.if_false}) {
      if (--parents[child] == 0) removed.push_back(child);
    }
  }
  if (removed.size() != parents.size()) fail("the nodes of a tree form a cycle");
}

Value evaluate(Builder& b, Value x, Forest forest, Aggregate aggregate) {
  expect_no_cycle(forest);
  if (aggregate == Aggregate::Min) forest.combine = Reduction::Min;
  if (aggregate == Aggregate::Max) forest.combine = Reduction::Max;
  // Most of a classifier's votes are zeros, which add nothing.
  if (forest.combine == Reduction::Sum) {
    for (Forest::Node& node : forest.nodes) {
      std::erase_if(node.votes, [](const Forest::Vote& vote) { return vote.weight == 0; });
    }
  }
  const auto trees = static_cast<double>(std::max<size_t>(forest.roots.size(), 1));
  const Value scores = b.tree_ensemble(x, std::make_shared<const Forest>(std::move(forest)));
  return aggregate == Aggregate::Average ? b.div(scores, trees) : scores;
}

// Integers too are compared as doubles, which hold all of 32 bits.
Value tree_features(Context& c) {
  return feature_rows(c, c.input(0).dtype() == DType::F32 ? DType::F32 : DType::F64);
}

int32_t target_count(int64_t count) {
  if (count < 1 || count > INT32_MAX) fail("the number of targets is {}; expected at least 1", count);
  return static_cast<int32_t>(count);
}

// ---- Up to opset 4: one list of nodes, named by tree and number, and one of votes

// A list of floats, or the tensor that replaces it where doubles are needed.
std::vector<double> numbers(Context& c, const std::string& attribute) {
  const std::vector<float> floats = c.floats_attr(attribute, {});
  const std::string tensor = attribute + "_as_tensor";
  return c.has_attr(tensor) ? c.tensor_attr(tensor).to_doubles()
                            : std::vector<double>(floats.begin(), floats.end());
}

Test test_named(std::string_view name) {
  const auto* found = std::ranges::find(kTestNames, name);
  if (found == kTestNames.end()) fail("nodes_modes holds {}, which is no kind of node", quote(name));
  return kTests[found - kTestNames.begin()];
}

// `votes` is the prefix of the attributes that hold them.
Forest read_listed_forest(Context& c, const std::string& votes, int64_t features, int64_t targets) {
  const Ints trees = c.ints_attr("nodes_treeids");
  const size_t count = trees.size();
  const Ints ids = int_column(c, "nodes_nodeids", count);
  const Ints columns = int_column(c, "nodes_featureids", count);
  const Ints if_true = int_column(c, "nodes_truenodeids", count);
  const Ints if_false = int_column(c, "nodes_falsenodeids", count);
  const Ints missing = c.counted_ints_attr("nodes_missing_value_tracks_true", count, 0);
  const Labels modes = with_count(c.strings_attr("nodes_modes"), count, "nodes_modes");
  const std::vector<double> thresholds = with_count(numbers(c, "nodes_values"), count, "nodes_values");
  c.ignore_attr("nodes_hitrates");  // both are hints for speed
  c.ignore_attr("nodes_hitrates_as_tensor");

  Forest forest = {.nodes = std::vector<Forest::Node>(count), .targets = target_count(targets)};
  std::map<std::pair<int64_t, int64_t>, int32_t> positions;
  std::map<int64_t, int32_t> roots;  // a tree's first node
  for (size_t i = 0; i < count; ++i) {
    const auto position = static_cast<int32_t>(i);
    if (!positions.emplace(std::pair(trees[i], ids[i]), position).second) {
      fail("tree {} has two nodes numbered {}", trees[i], ids[i]);
    }
    if (roots.emplace(trees[i], position).second) forest.roots.push_back(position);
  }
  const auto position_of = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) fail("tree {} has no node numbered {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    if (modes[i] == "LEAF") continue;
    const int32_t feature = checked_index(columns[i], features, "nodes_featureids");
    forest.nodes[i] = branch(test_named(modes[i]), feature, thresholds[i], missing[i] != 0);
    forest.nodes[i].if_true = position_of(trees[i], if_true[i]);
    forest.nodes[i].if_false = position_of(trees[i], if_false[i]);
  }

  const Ints voters = c.ints_attr(votes + "_nodeids");
  const Ints voter_trees = int_column(c, votes + "_treeids", voters.size());
  const Ints voted = int_column(c, votes + "_ids", voters.size());
  const std::vector<double> weights =
      with_count(numbers(c, votes + "_weights"), voters.size(), votes + "_weights");
  for (size_t i = 0; i < voters.size(); ++i) {
    Forest::Node& node = forest.nodes[position_of(voter_trees[i], voters[i])];
    // Some old exporters give votes to branches too, which no walk ends at.
    if (node.test != Test::Leaf) continue;
    node.votes.push_back({checked_index(voted[i], targets, votes + "_ids"), weights[i]});
  }
  return forest;
}

Value with_base_values(Context& c, Value scores) {
  const std::vector<double> base = numbers(c, "base_values");
  if (base.empty()) return scores;
  const int64_t count = scores.dim(1).upper();
  const Tensor table = Tensor::from_doubles(scores.dtype(), {count}, with_count(base, count, "base_values"));
  return c.builder().add(scores, c.builder().constant(table));
}

void tree_ensemble_regressor(Context& c) {
  Builder& b = c.builder();
  const std::string name = c.choice_attr("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  Aggregate aggregate = name == "AVERAGE" ? Aggregate::Average : Aggregate::Sum;
  if (name == "MIN") aggregate = Aggregate::Min;
  if (name == "MAX") aggregate = Aggregate::Max;
  const Value x = tree_features(c);
  Forest forest = read_listed_forest(c, "target", x.dim(1).lower(), c.int_attr("n_targets", 1));
  const Value scores = with_base_values(c, evaluate(b, x, std::move(forest), aggregate));
  c.output(b.cast(transformed(b, scores, read_transform(c)), DType::F32));
}

// For two classes, exporters give all votes to the first and mean the second. The sum is a probability if
// no vote is negative, as in a random forest, and otherwise a margin.
void tree_ensemble_classifier(Context& c) {
  Builder& b = c.builder();
  const Classes classes(c, "classlabels_int64s");
  const Transform transform = read_transform(c);
  const bool one_score = classes.count() == 2 &&
                         std::ranges::all_of(c.ints_attr("class_ids"), [](int64_t id) { return id == 0; });
  const Value x = tree_features(c);
  Forest forest = read_listed_forest(c, "class", x.dim(1).lower(), one_score ? 1 : classes.count());
  const Value scores = with_base_values(c, evaluate(b, x, std::move(forest), Aggregate::Sum));
  if (!one_score) {
    c.output(0, classes.at(b, b.arg_reduce(scores, 1, true)));
    c.output(1, b.cast(transformed(b, scores, transform), DType::F32));
    return;
  }
  const bool probability =
      transform == Transform::None &&
      std::ranges::all_of(numbers(c, "class_weights"), [](double vote) { return vote >= 0; });
  const Value both =
      two_class_scores(b, scores, probability ? Evidence::Probability : Evidence::Margin, transform);
  c.output(0, classes.at(b, b.gt(scores, probability ? 0.5 : 0.0)));
  c.output(1, b.cast(both, DType::F32));
}

// ---- From opset 5: one list of branches, and one of leaves

// Turns the branch at `position` into a test for membership: a binary search whose last steps test equality.
// NaN fails every comparison on the way, and the last step decides where it goes.
void search_members(Forest& forest, size_t position, std::span<const double> sorted) {
  Forest::Node node = forest.nodes[position];
  if (sorted.size() <= 1) {
    node.threshold = sorted.empty() ? std::nan("") : sorted[0];
  } else {
    const size_t half = sorted.size() / 2;
    const auto lower = static_cast<int32_t>(forest.nodes.size());
    forest.nodes.insert(forest.nodes.end(), 2, node);
    search_members(forest, lower, sorted.first(half));
    search_members(forest, lower + 1, sorted.subspan(half));
    node = {Test::Lt, node.feature, sorted[half], false, lower, lower + 1};
  }
  forest.nodes[position] = node;
}

void read_memberships(Context& c, Forest& forest, const std::vector<size_t>& positions) {
  std::vector<double> values;
  if (c.has_attr("membership_values")) values = c.tensor_attr("membership_values").to_doubles();
  auto first = values.begin();
  for (const size_t position : positions) {
    if (first == values.end()) fail("membership_values has fewer sets than there are BRANCH_MEMBER nodes");
    const auto last = std::find_if(first, values.end(), [](double value) { return std::isnan(value); });
    std::sort(first, last);
    search_members(forest, position, {first, last});
    first = last == values.end() ? last : last + 1;
  }
}

void tree_ensemble(Context& c) {
  Builder& b = c.builder();
  const Value x = tree_features(c);
  const Ints columns = c.ints_attr("nodes_featureids");
  const size_t count = columns.size();
  const Ints modes = with_count(c.tensor_attr("nodes_modes").to_ints(), count, "nodes_modes");
  const std::vector<double> splits =
      with_count(c.tensor_attr("nodes_splits").to_doubles(), count, "nodes_splits");
  const Ints missing = c.counted_ints_attr("nodes_missing_value_tracks_true", count, 0);
  const std::vector<double> weights = c.tensor_attr("leaf_weights").to_doubles();
  const Ints voted = int_column(c, "leaf_targetids", weights.size());
  c.ignore_attr("nodes_hitrates");  // a hint for speed

  // The leaves follow the branches.
  const auto children = [&](const std::string& side) {
    const Ints ids = int_column(c, side + "nodeids", count);
    const Ints are_leaves = int_column(c, side + "leafs", count);
    std::vector<int32_t> positions;
    for (size_t i = 0; i < count; ++i) {
      const bool leaf = are_leaves[i] != 0;
      const int32_t id =
          checked_index(ids[i], leaf ? std::ssize(weights) : std::ssize(columns), side + "nodeids");
      positions.push_back(leaf ? static_cast<int32_t>(count) + id : id);
    }
    return positions;
  };
  const std::vector<int32_t> if_true = children("nodes_true");
  const std::vector<int32_t> if_false = children("nodes_false");

  Forest forest = {.targets = target_count(c.int_attr("n_targets", 1))};
  std::vector<size_t> memberships;
  for (size_t i = 0; i < count; ++i) {
    const size_t mode = checked_index(modes[i], kTests.size() + 1, "nodes_modes");
    if (mode == kTests.size()) memberships.push_back(i);
    const int32_t feature = checked_index(columns[i], x.dim(1).lower(), "nodes_featureids");
    forest.nodes.push_back(
        branch(mode < kTests.size() ? kTests[mode] : Test::Eq, feature, splits[i], missing[i] != 0));
    forest.nodes.back().if_true = if_true[i];
    forest.nodes.back().if_false = if_false[i];
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    forest.nodes.push_back(
        {.votes = {{checked_index(voted[i], forest.targets, "leaf_targetids"), weights[i]}}});
  }
  for (const int64_t root : c.ints_attr("tree_roots")) {
    forest.roots.push_back(checked_index(root, std::ssize(columns), "tree_roots"));
  }
  read_memberships(c, forest, memberships);

  const auto aggregate =
      static_cast<Aggregate>(checked_index(c.int_attr("aggregate_function", 1), 4, "aggregate_function"));
  const auto transform =
      static_cast<Transform>(checked_index(c.int_attr("post_transform", 0), 5, "post_transform"));
  c.output(transformed(b, evaluate(b, x, std::move(forest), aggregate), transform));
}

}  // namespace

std::vector<Operator> tree_operators() {
  return {
      Operator("TreeEnsemble", tree_ensemble).in(kMlDomain).since(5),
      Operator("TreeEnsembleClassifier", tree_ensemble_classifier).in(kMlDomain),
      Operator("TreeEnsembleRegressor", tree_ensemble_regressor).in(kMlDomain),
  };
}

}  // namespace mlpk::import
