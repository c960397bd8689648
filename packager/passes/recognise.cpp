// Finds the normalisations that exporters write out as means, squares and roots.
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// x, if the value is the mean of x over its last axes. `first` is then the first of those.
Value mean_of(Value value, int& first) {
  if (!is(value, Fn::Div)) return {};
  const Value sum = value.input(0);
  const auto* reduce = sum.as<ir::Reduce>();
  if (reduce == nullptr || reduce->combine != ir::Reduction::Sum || sum.shape() != value.shape()) return {};
  first = reduce->axes.front();
  const Value x = sum.input(0);
  const std::optional<int64_t> count = ir::product(std::span(x.shape()).subspan(first)).constant();
  const bool trailing = ir::product(std::span(sum.shape()).subspan(first)) == 1;
  return trailing && count && uniform_constant(value.input(1)) == static_cast<double>(*count) ? x : Value();
}

Value square_of(Value value) {
  const bool squares = (is(value, Fn::Mul) && value.input(0) == value.input(1)) ||
                       (is(value, Fn::Pow) && uniform_constant(value.input(1)) == 2.0);
  return squares && value.input(0).shape() == value.shape() ? value.input(0) : Value();
}

// c / root, where root is sqrt(mean(c * c) + epsilon), and c may be x - mean(x).
Value normalization(ir::Builder& b, Value c, Value root) {
  if (!is(root, Fn::Sqrt) || !is(root.input(0), Fn::Add)) return {};
  const std::optional<double> epsilon = uniform_constant(root.input(0).input(1));
  int first = 0;
  const Value squares = mean_of(root.input(0).input(0), first);
  if (!epsilon || !squares || square_of(squares) != c || root.shape() != root.input(0).input(0).shape())
    return {};

  int mean_first = -1;
  const bool center = is(c, Fn::Sub) && mean_of(c.input(1), mean_first) == c.input(0) && mean_first == first;
  ir::Shape rows(c.shape().begin(), c.shape().begin() + first);
  rows.push_back(ir::product(std::span(c.shape()).subspan(first)));
  return b.reshape(b.normalize(b.reshape(center ? c.input(0) : c, rows), center, *epsilon), c.shape());
}

}  // namespace

ir::Graph recognise(const ir::Graph& graph, const Options& /*options*/) {
  return rewrite(graph, [](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    if (is(node.result(), Fn::Div)) return normalization(b, inputs[0], inputs[1]);
    if (is(node.result(), Fn::Mul) && is(inputs[1], Fn::Div) && uniform_constant(inputs[1].input(0)) == 1.0 &&
        inputs[0].shape() == node.types[0].shape) {
      return normalization(b, inputs[0], inputs[1].input(1));
    }
    return Value();
  });
}

}  // namespace mlpk::passes
