// If. A condition that is known at build time picks its branch, and the other is never looked at.
#include <algorithm>
#include <array>
#include <ranges>

#include "formats/base/unsupported.h"
#include "packager/import/onnx/rejoin.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/subgraph.h"
#include "packager/import/onnx/unknown.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

struct Branch {
  std::string_view name;
  const onnx::Graph* graph = nullptr;
  ir::Region region;
  std::vector<Datum> outputs;
  bool blocked = false;
  std::string misfit;  // why it is blocked, if that is nothing but shapes or values that do not fit
};

// An axis on which a result's size depends on the branch, or on what happens within one.
struct LooseAxis {
  size_t result = 0;
  int axis = 0;
  Dim capacity;
  int64_t lower = 0;
};

void import_branch(Context& c, Branch& branch) {
  const std::vector<Problem>& problems = c.translation().problems;
  const ptrdiff_t earlier = std::ssize(problems);
  try {
    branch.region = c.builder().region({}, [&](const Values&) {
      branch.outputs = call_expecting(c, *branch.graph, {}, c.output_count());
      return tensors_of(branch.outputs);
    });
  } catch (const Blocked&) {
    branch.blocked = true;
    const std::span added(problems.begin() + earlier, problems.end());
    if (!added.empty() && std::ranges::none_of(added, &Problem::unsupported)) branch.misfit = added[0].text;
  }
}

std::vector<LooseAxis> find_loose_axes(const Values& first, const Values& second, size_t outer_symbols) {
  std::vector<LooseAxis> loose;
  for (size_t result = 0; result < first.size(); ++result) {
    for (int axis = 0; axis < first[result].rank(); ++axis) {
      const Dim& a = first[result].dim(axis);
      const Dim& b = second[result].dim(axis);
      const auto bound = [&](const Dim& size) {
        return uses_later_symbol(size, outer_symbols) ? size.upper() : size;
      };
      if (a == b && !uses_later_symbol(a, outer_symbols)) continue;
      loose.push_back(
          {result, axis, max(bound(a), bound(b)), std::max<int64_t>(std::min(a.lower(), b.lower()), 0)});
    }
  }
  return loose;
}

// Adds the nodes that `body` makes, and gives the region its results.
void extend(Builder& b, ir::Region& region, const std::function<Values()>& body) {
  const ir::Region tail = b.region({}, [&](const Values&) { return body(); });
  region.nodes.insert(region.nodes.end(), tail.nodes.begin(), tail.nodes.end());
  region.results = tail.results;
}

// Pads each loose axis to its capacity, and adds its real size as a further result.
void pad_results(Builder& b, ir::Region& region, const std::vector<LooseAxis>& loose) {
  extend(b, region, [&] {
    Values results = region.results;
    for (const LooseAxis& at : loose) {
      const Value value = results[at.result];
      results[at.result] = ops::pad_with(b, value, at.axis, 0, at.capacity - value.dim(at.axis));
      results.push_back(b.size(value.dim(at.axis)));
    }
    return results;
  });
}

// `low` with axes of 1 where `high` has further ones that may be 1, if they differ in nothing else.
std::optional<Shape> with_axes_of(const Shape& low, const Shape& high) {
  Shape shape;
  auto next = low.rbegin();
  for (const Dim& size : high | std::views::reverse) {
    const bool matches = next != low.rend() && *next == size;
    if (!matches && size.lower() > 1) return std::nullopt;
    shape.insert(shape.begin(), matches ? *next++ : Dim(1));
  }
  return next == low.rend() ? std::optional(shape) : std::nullopt;
}

// An output has one rank, so it keeps an axis that one branch squeezes.
void keep_squeezed_axes(Context& c, Branch& branch, const Branch& other) {
  Builder& b = c.builder();
  extend(b, branch.region, [&] {
    for (size_t i = 0; i < branch.outputs.size(); ++i) {
      Value& low = branch.outputs[i].value;
      const Value high = other.outputs[i].value;
      if (!low || !high || low.rank() >= high.rank()) continue;
      const std::optional<Shape> shape = with_axes_of(low.shape(), high.shape());
      if (!shape) continue;
      c.note(fmt::format("an output stays {} where the model drops an axis of 1", to_string(high.type())));
      low = b.reshape(low, *shape);
    }
    return tensors_of(branch.outputs);
  });
}

void check_alike(Context& c, Value condition, const Datum& a, const Datum& b) {
  if (same_structure(a, b)) return;
  const std::string fault =
      fmt::format("its branches give {} and {}, so its input \"cond\" must be known at build time{}",
                  describe(a), describe(b), ways_to_know(c.translation(), condition));
  if (a.kind == b.kind && a.value && a.value.dtype() == b.value.dtype() && a.value.rank() != b.value.rank())
    throw RanksDiffer(fault);
  throw Unsupported(fault);
}

void join_branches(Context& c, Value condition, std::array<Branch, 2>& branches, size_t outer_symbols) {
  Builder& b = c.builder();
  if (c.scope().at_model_outputs()) {
    keep_squeezed_axes(c, branches[0], branches[1]);
    keep_squeezed_axes(c, branches[1], branches[0]);
  }
  for (int i = 0; i < c.output_count(); ++i)
    check_alike(c, condition, branches[0].outputs[i], branches[1].outputs[i]);
  const size_t count = branches[0].region.results.size();
  const std::vector<LooseAxis> loose =
      find_loose_axes(branches[0].region.results, branches[1].region.results, outer_symbols);
  for (Branch& branch : branches) pad_results(b, branch.region, loose);
  Values results = b.if_else(condition, std::move(branches[0].region), std::move(branches[1].region));
  for (size_t i = 0; i < loose.size(); ++i) {
    const LooseAxis& at = loose[i];
    const Dim size = b.bind(results[count + i], "size", at.lower, at.capacity.upper());
    results[at.result] = b.slice(results[at.result], at.axis, 0, size);
  }
  output_all(c, with_tensors(branches[0].outputs, results));
}

void if_else(Context& c) {
  Builder& b = c.builder();
  const Value condition = c.input(0);
  std::array<Branch, 2> branches = {{{"then_branch"}, {"else_branch"}}};
  for (Branch& branch : branches) branch.graph = &c.graph_attr(branch.name);
  if (const std::optional<bool> truth = known_truth(c, condition)) {
    output_all(c, call_expecting(c, *branches[*truth ? 0 : 1].graph, {}, c.output_count()));
    return;
  }

  Translation& translation = c.translation();
  const Translation::Mark mark = translation.mark();
  for (Branch& branch : branches) import_branch(c, branch);
  if (!branches[0].blocked && !branches[1].blocked) {
    join_branches(c, condition, branches, mark.symbols);
    return;
  }

  // A model with one branch for each kind of input has a branch that cannot run on the shapes that it is
  // built for. Taking that one fails the call, as it would in any runtime.
  const Branch& dead = branches[branches[0].blocked ? 0 : 1];
  const Branch& live = branches[branches[0].blocked ? 1 : 0];
  if (live.blocked || dead.misfit.empty()) throw Blocked();
  translation.return_to(mark);
  c.note(fmt::format("a call that takes its {} fails, because of {}", dead.name, dead.misfit));
  b.require_eq(b.bind(condition, "condition", 0, 1), branches[0].blocked ? 0 : 1,
               "the condition and its branch");
  output_all(c, call_expecting(c, *live.graph, {}, c.output_count()));
}

}  // namespace

std::vector<Operator> branch_operators() {
  return {Operator("If", if_else).type_sensitive().limit("branches that both stay must give the same types")};
}

}  // namespace mlpk::import
