#include "packager/import/onnx/context.h"
#include "packager/ops/determinant.h"
#include "packager/ops/einsum.h"

namespace mlpk::import {

namespace {

void einsum(Context& c) { c.output(ops::einsum(c.builder(), c.string_attr("equation"), c.inputs())); }

void det(Context& c) { c.output(ops::determinant(c.builder(), c.input(0))); }

void distances(Context& c) {
  Builder& b = c.builder();
  const Value gaps = b.sub(b.unsqueeze(c.input(0, 2), 1), c.input(1, 2));
  const Value squares = b.reduce(Reduction::Sum, b.mul(gaps, gaps), {2}, false);
  const bool is_squared = c.choice_attr("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  c.output(is_squared ? squares : b.unary(Fn::Sqrt, squares));
}

}  // namespace

std::vector<Operator> algebra_operators() {
  return {
      Operator("Einsum", einsum).since(12),
      Operator("Det", det).since(11),
      Operator("CDist", distances).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
