// Each operand first loses its axes of size 1, which settles broadcasting, and its repeated labels. Pairs
// are then contracted, the pair with the smallest result first, until one operand is left.
#include "packager/ops/einsum.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"

namespace mlpk::ops {

namespace {

// A letter's code. The axes of an ellipsis are ..., -2, -1, so that they line up from the right.
using Labels = std::vector<int>;

struct Factor {
  Value value;
  Labels labels;
};

Axes positions_in(const Labels& labels, const Labels& wanted) {
  return mapped<int>(wanted, [&](int label) { return std::ranges::find(labels, label) - labels.begin(); });
}

Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Labels only(Labels labels, const Labels& allowed) {
  std::erase_if(labels, [&](int label) { return !contains(allowed, label); });
  return labels;
}

Labels without(Labels labels, const Labels& excluded) {
  std::erase_if(labels, [&](int label) { return contains(excluded, label); });
  return labels;
}

constexpr std::string_view kEllipsis = "...";

Labels parse_term(std::string_view term, int ellipsis_axes) {
  Labels labels;
  if (term.size() > model_limits::kRank + kEllipsis.size())
    fail("a term names more than {} axes", model_limits::kRank);
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -ellipsis_axes; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(static_cast<unsigned char>(term[i]));
    } else {
      fail("the term {} holds '{}'; expected letters and at most one \"...\"", quote(term),
           printable(term.substr(i, 1)));
    }
  }
  return labels;
}

std::vector<Factor> parse_operands(std::string_view text, const ir::Values& operands) {
  const std::vector<std::string_view> terms = mlpk::split(text, ",");
  if (terms.size() != operands.size())
    fail("the equation has {} terms for {} inputs", terms.size(), operands.size());
  std::vector<Factor> factors;
  for (const Value operand : operands) {
    const std::string_view term = terms[factors.size()];
    const int letters = static_cast<int>(parse_term(term, 0).size());
    factors.push_back({operand, parse_term(term, operand.rank() - letters)});
    if (std::ssize(factors.back().labels) != operand.rank()) {
      fail("the term \"{}\" does not fit {}", term, to_string(operand.type()));
    }
  }
  return factors;
}

class Contraction {
 public:
  Contraction(Builder& b, const std::vector<Factor>& factors, Labels result)
      : b_(b), result_(std::move(result)) {
    for (const Factor& factor : factors) {
      for (int axis = 0; axis < factor.value.rank(); ++axis) {
        Dim& size = sizes_.try_emplace(factor.labels[axis], 1).first->second;
        size = b.broadcast_shapes({size}, {factor.value.dim(axis)})[0];
      }
    }
    for (const int label : result_) {
      if (!sizes_.contains(label) || std::ranges::count(result_, label) > 1) {
        fail("the result's label '{}' is repeated, or is in no input", static_cast<char>(label));
      }
    }
    for (const Factor& factor : factors) factors_.push_back(simplified(factor));
  }

  Value run() {
    for (size_t i = 0; i < factors_.size(); ++i) factors_[i] = summed(factors_[i], needed_beyond(i, i));
    while (factors_.size() > 1) {
      const auto [i, j] = cheapest_pair();
      factors_[i] = contracted(factors_[i], factors_[j], needed_beyond(i, j));
      factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(j));
    }
    return arranged(factors_[0], result_, shape_of(result_));
  }

 private:
  Shape shape_of(const Labels& labels) const {
    return mapped<Dim>(labels, [&](const int label) { return sizes_.at(label); });
  }

  Dim size_of(const Labels& labels) const { return product(shape_of(labels)); }

  // The factor's axes in the order that they have in `order`, reshaped.
  Value arranged(const Factor& factor, const Labels& order, const Shape& shape) {
    const Axes permutation = positions_in(factor.labels, only(order, factor.labels));
    return b_.reshape(b_.transpose(factor.value, permutation), shape);
  }

  Factor simplified(const Factor& factor) {
    Labels kept;
    Labels distinct;
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      if (factor.value.dim(axis) == 1) continue;
      const int label = factor.labels[axis];
      kept.push_back(label);
      if (!contains(distinct, label)) distinct.push_back(label);
    }
    const Axes follows = positions_in(distinct, kept);
    const Value value = b_.reshape(b_.widen(factor.value), shape_of(kept));
    return {kept == distinct ? value : b_.gather(value, follows, {}, shape_of(distinct)), distinct};
  }

  // The labels of the result and of every factor but the two given.
  Labels needed_beyond(size_t first, size_t second) const {
    Labels needed = result_;
    for (size_t i = 0; i < factors_.size(); ++i) {
      if (i != first && i != second) needed = needed + factors_[i].labels;
    }
    return needed;
  }

  Factor summed(const Factor& factor, const Labels& needed) {
    const Axes axes = positions_in(factor.labels, without(factor.labels, needed));
    if (axes.empty()) return factor;
    return {b_.reduce(ir::Reduction::Sum, factor.value, axes, false), only(factor.labels, needed)};
  }

  std::pair<size_t, size_t> cheapest_pair() const {
    std::pair<size_t, size_t> best = {0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < factors_.size(); ++i) {
      for (size_t j = i + 1; j < factors_.size(); ++j) {
        const Labels all = factors_[i].labels + without(factors_[j].labels, factors_[i].labels);
        double size = 1;
        for (const Dim& dim : shape_of(only(all, needed_beyond(i, j))))
          size *= static_cast<double>(dim.upper());
        if (size < least) {
          least = size;
          best = {i, j};
        }
      }
    }
    return best;
  }

  Factor contracted(const Factor& left, const Factor& right, const Labels& needed) {
    const Labels shared = only(left.labels, right.labels);
    const Labels batch = only(shared, needed);
    const Labels depth = without(shared, needed);
    const Labels rows = without(left.labels, shared);
    const Labels columns = without(right.labels, shared);
    const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
      Shape shape = shape_of(batch);
      shape.push_back(size_of(down));
      shape.push_back(size_of(across));
      return arranged(factor, batch + down + across, shape);
    };
    const Value a = matrices(left, rows, depth);
    const Value c = matrices(right, depth, columns);
    const Value product = depth.empty() ? b_.mul(a, c) : b_.cast(b_.matmul(a, c), a.dtype());
    const Labels labels = batch + rows + columns;
    return {b_.reshape(product, shape_of(labels)), labels};
  }

  Builder& b_;
  Labels result_;
  std::map<int, Dim> sizes_;
  std::vector<Factor> factors_;
};

}  // namespace

Value einsum(Builder& b, std::string_view equation, const ir::Values& operands) {
  // The search for the best order takes the fourth power of this.
  if (operands.size() > model_limits::kEinsumOperands)
    fail_unsupported("it has {} operands, and the limit is {}", operands.size(),
                     model_limits::kEinsumOperands);
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<Factor> factors = parse_operands(std::string_view(text).substr(0, arrow), operands);

  std::map<int, int> uses;
  for (const Factor& factor : factors) {
    for (const int label : factor.labels) ++uses[label];
  }
  Labels result;
  if (arrow != std::string::npos) {
    result = parse_term(std::string_view(text).substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  } else {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result.push_back(label);
    }
  }
  return b.narrow(Contraction(b, factors, result).run(), operands[0].dtype());
}

}  // namespace mlpk::ops
