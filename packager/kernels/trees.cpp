// TreeEnsemble. A step down a tree waits for two loads in a row, and no branch on it can be predicted.
// So several trees are walked at once, without branches, over the nodes of packed_forest.h.
#include <algorithm>

#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/packed_forest.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {
namespace {

constexpr int64_t kGroup = 8;  // about as many walks as there are registers for

// Up to this depth most walks are about as long as the longest, so it does not pay to look for their end.
constexpr int64_t kShallowTree = 8;

constexpr int64_t kMaxDenseTargets = 64;
constexpr int64_t kWidestVector = 16;

// Of a node's number, which fits a size_t on any target.
Expr opaque(const Expr& node) {
  return kir::cast(DType::I64, kir::call({DType::U64}, "mlpk_opaque", {node}));
}

class TreeWriter {
 public:
  explicit TreeWriter(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        forest_(*kernel.anchor().as<ir::TreeEnsemble>()->forest),
        x_(kernel.anchor().inputs[0]),
        group_(std::clamp<int64_t>(std::ssize(forest_.roots), 1, kGroup)),
        packed_(pack_forest(forest_, x_.dtype(), group_)),
        word_(packed_.key_type == DType::F32 ? DType::U32 : DType::U64),
        nodes_(table("nodes", word_, packed_.words)),
        keys_(kernel.scratch("keys", word_, packed_.plain + packed_.negated)) {}

  void write() {
    const Dim work = x_.dim(0) * (std::ssize(packed_.roots) * 50 * (packed_.depth + 1));
    kernel_.tasks(x_.dim(0), work, [&](const Dim& row) {
      read_keys(row);
      if (votes_are_dense()) {
        add_dense_votes(row);
      } else {
        combine_sparse_votes(row);
      }
    });
  }

 private:
  Expr table(const std::string& name, DType dtype, const std::vector<int64_t>& values) {
    return kernel_.constant(name, [&] { return Tensor::from_ints(dtype, {std::ssize(values)}, values); });
  }

  Expr weights_table(const std::vector<double>& values) {
    return kernel_.constant("votes",
                            [&] { return Tensor::from_doubles(x_.dtype(), {std::ssize(values)}, values); });
  }

  void read_keys(const Dim& row) {
    const auto feature = [&](const Dim& i) {
      return convert(kernel_.element(x_, {row, i}), packed_.key_type);
    };
    code_.loop("feature", packed_.plain,
               [&](const Dim& i) { code_.assign(keys_[i], order_key(feature(i))); });
    code_.loop("feature", packed_.negated, [&](const Dim& i) {
      code_.assign(keys_[packed_.plain + i], order_key(kir::unary("-", feature(i))));
    });
  }

  Expr threshold(const Expr& node) const { return nodes_[node * Expr(Dim(2))]; }

  void step(const Expr& node) {
    const Expr link = code_.let("link", nodes_[node * Expr(Dim(2)) + Expr(Dim(1))]);
    const Expr column = kir::binary("&", link, kir::integer(word_, (int64_t{1} << packed_.column_bits) - 1));
    const Expr first_child = kir::binary(">>", link, kir::integer(word_, packed_.column_bits));
    code_.assign(node, opaque(first_child + kir::cast(word_, less(threshold(node), keys_[column]))));
  }

  void walk(const std::vector<Expr>& walks) {
    if (packed_.depth <= kShallowTree) {
      code_.loop("level", packed_.depth, [&](const Dim&) {
        for (const Expr& node : walks) step(node);
      });
      return;
    }
    // Every other step also notes whether all the walks had already ended, from the words it loads anyway.
    const Expr common_bits = code_.variable("common", kir::integer(word_, 0));
    const Expr leaf_bits = kir::integer(word_, packed_.least_leaf_threshold);
    code_.repeat_while(less(common_bits, leaf_bits), [&] {
      for (const Expr& node : walks) step(node);
      code_.assign(common_bits, leaf_bits);
      for (const Expr& node : walks) {
        code_.assign(common_bits, kir::binary("&", common_bits, threshold(node)));
        step(node);
      }
    });
  }

  // Calls `body` for the leaf that the row reaches in each tree, in order.
  void each_leaf(const kir::Builder::LoopBody& body) {
    const Expr roots = table("roots", word_, packed_.roots);
    code_.loop("tree", 0, std::ssize(packed_.roots), group_, [&](const Dim& tree) {
      std::vector<Expr> walks;
      for (int64_t i = 0; i < group_; ++i) walks.push_back(code_.variable("node", opaque(roots[tree + i])));
      walk(walks);
      const Expr reached = code_.array("reached", word_, group_);
      for (int64_t i = 0; i < group_; ++i)
        code_.assign(reached[Dim(i)], kir::unary("~", threshold(walks[i])));
      code_.loop("i", group_, [&](const Dim& i) {
        body(code_.index("leaf", reached[i], 0, std::ssize(packed_.leaves) - 1));
      });
    });
  }

  // Whether a row of all targets for each leaf takes little more room than a list of its votes.
  bool votes_are_dense() const {
    constexpr int64_t kAlwaysSmall = 16384;
    int64_t votes = 0;
    for (const auto& leaf : packed_.leaves) votes += std::ssize(leaf);
    return forest_.combine == ir::Reduction::Sum && forest_.targets <= kMaxDenseTargets &&
           std::ssize(packed_.leaves) * forest_.targets <= 4 * votes + kAlwaysSmall;
  }

  // The totals stay in registers. The last vector of a leaf runs on into the next, in lanes that are dropped.
  void add_dense_votes(const Dim& row) {
    const int64_t targets = forest_.targets;
    std::vector<double> weights(packed_.leaves.size() * targets + kWidestVector);
    for (size_t leaf = 0; leaf < packed_.leaves.size(); ++leaf) {
      for (const auto& vote : packed_.leaves[leaf]) weights[leaf * targets + vote.target] = vote.weight;
    }
    const Expr votes = weights_table(weights);
    const bool in_vectors = x_.dtype() == DType::F32 && targets > 1 && kernel_.width() > 1;
    const Simd simd(kernel_, x_.dtype(), in_vectors ? Simd::Mode::Any : Simd::Mode::Scalar);
    const int width = simd.width();
    std::vector<Expr> totals;
    for (int64_t first = 0; first < targets; first += width)
      totals.push_back(code_.variable("total", simd.number(0)));
    each_leaf([&](const Dim& leaf) {
      for (int64_t i = 0; i < std::ssize(totals); ++i)
        code_.assign(totals[i], totals[i] + simd.load(votes, leaf * targets + i * width));
    });

    const Expr all = code_.array("totals", x_.dtype(), std::ssize(totals) * width);
    for (int64_t i = 0; i < std::ssize(totals); ++i) simd.store(all, i * width, totals[i]);
    code_.loop("target", targets, [&](const Dim& target) { kernel_.finish({row, target}, all[target]); });
  }

  void combine_sparse_votes(const Dim& row) {
    std::vector<int64_t> starts = {0};
    std::vector<int64_t> targets;
    std::vector<double> weights;
    for (const auto& leaf : packed_.leaves) {
      for (const auto& vote : leaf) {
        targets.push_back(vote.target);
        weights.push_back(vote.weight);
      }
      starts.push_back(std::ssize(targets));
    }
    const Expr totals = kernel_.scratch("totals", x_.dtype(), forest_.targets);
    // A sum needs no record of the first vote, since it starts from the 0 that stands for none.
    const Expr voted = forest_.combine == ir::Reduction::Sum
                           ? Expr()
                           : kernel_.scratch("voted", DType::Bool, forest_.targets);
    code_.loop("target", forest_.targets, [&](const Dim& target) {
      code_.assign(totals[target], kir::number(x_.dtype(), 0));
      if (voted) code_.assign(voted[target], kir::boolean(false));
    });
    each_leaf([&](const Dim& leaf) {
      const auto start = [&](const Dim& of) {
        return code_.index("start", table("starts", DType::I32, starts)[of], 0, std::ssize(targets));
      };
      const Dim begin = start(leaf);
      code_.loop("vote", begin, start(leaf + 1), 1, [&](const Dim& vote) {
        const Expr target = code_.let("target", table("targets", DType::I32, targets)[vote]);
        const Expr weight = weights_table(weights)[vote];
        const Expr total = combine(forest_.combine, totals[target], weight);
        code_.assign(totals[target], voted ? select(voted[target], total, weight) : total);
        if (voted) code_.assign(voted[target], kir::boolean(true));
      });
    });
    code_.loop("target", forest_.targets,
               [&](const Dim& target) { kernel_.finish({row, target}, totals[target]); });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const ir::Forest& forest_;
  ir::Value x_;
  int64_t group_;
  PackedForest packed_;
  DType word_;
  Expr nodes_;
  Expr keys_;
};

}  // namespace

void tree_ensemble(Kernel& kernel) { TreeWriter(kernel).write(); }

}  // namespace mlpk::kernels
