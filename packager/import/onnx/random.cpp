// Operators that draw random numbers.
#include "packager/ops/random.h"

#include "packager/import/onnx/context.h"
#include "packager/import/onnx/scope.h"

namespace mlpk::import {
namespace {

Value key_of(Context& c) {
  return c.translation().generator.key(
      c.builder(), c.has_attr("seed") ? std::optional(c.float_attr("seed")) : std::nullopt);
}

ir::Type result_type(Context& c) {
  if (!c.op_type().ends_with("Like"))
    return {c.dtype_attr("dtype", DType::F32), ir::to_shape(c.ints_attr("shape"))};
  return {c.dtype_attr("dtype", c.input(0).dtype()), c.input(0).shape()};
}

void uniform(Context& c) {
  const auto [dtype, shape] = result_type(c);
  c.output(ops::random_uniform(c.builder(), key_of(c), shape, dtype, c.float_attr("low", 0),
                               c.float_attr("high", 1)));
}

void normal(Context& c) {
  const auto [dtype, shape] = result_type(c);
  c.output(ops::random_normal(c.builder(), key_of(c), shape, dtype, c.float_attr("mean", 0),
                              c.float_attr("scale", 1)));
}

void bernoulli(Context& c) {
  Builder& b = c.builder();
  const Value chances = b.widen(c.input(0));
  const Value drawn = ops::random_uniform(b, key_of(c), chances.shape(), chances.dtype());
  c.output(b.cast(b.lt(drawn, chances), c.dtype_attr("dtype", c.input(0).dtype())));
}

// A sample is the number of running totals that a random share of the whole has reached. The totals are
// integers, so that their order of addition does not matter.
void multinomial(Context& c) {
  Builder& b = c.builder();
  const Value logits = b.cast(c.input(0, 2), DType::F64);
  const Value weights = b.unary(Fn::Exp, b.sub(logits, b.reduce(Reduction::Max, logits, {1})));
  const Value counts = b.cast(b.mul(weights, 0x1p32), DType::I64);
  const Value totals = b.cast(b.unsqueeze(b.scan(Reduction::Sum, counts, 1), 1), DType::F64);
  const Value shares =
      ops::random_uniform(b, key_of(c), {logits.dim(0), c.int_attr("sample_size", 1), 1}, DType::F64);
  const Value reached = b.mul(shares, b.slice(totals, 2, logits.dim(1) - 1, 1));
  const Value passed = b.cast(b.le(b.slice(totals, 2, 0, logits.dim(1) - 1), reached), DType::I32);
  c.output(b.cast(b.reduce(Reduction::Sum, passed, {2}, false), c.dtype_attr("dtype", DType::I32)));
}

void dropout(Context& c) {
  Builder& b = c.builder();
  const auto is_zero = [&](int index) {
    return c.has_input(index) && c.input(index).type().size() == 1 && is_known_as(c, c.input(index), 0);
  };
  const Value x = c.input(0);
  if (!c.has_input(2) || is_zero(2) || is_zero(1)) {
    // These matter only in training. Runtimes take the versions that have is_test as inference too.
    for (const char* name : {"ratio", "seed", "is_test"}) c.ignore_attr(name);
    c.output(x);
    if (c.wants_output(1)) c.output(1, b.full(c.opset() < 10 ? x.dtype() : DType::Bool, x.shape(), 1));
    return;
  }
  const Value given =
      c.has_input(1) ? b.cast(b.reshape(c.input(1), {}), x.dtype()) : b.scalar(x.dtype(), 0.5);
  const Value ratio = b.select(b.reshape(c.input(2), {}), given, 0.0);
  const Value key = c.translation().generator.key(
      c.builder(), c.has_attr("seed") ? std::optional(static_cast<float>(c.int_attr("seed"))) : std::nullopt);
  const Value kept = b.ge(ops::random_uniform(b, key, x.shape(), x.dtype()), ratio);
  c.output(b.mul(b.mul(x, b.cast(kept, x.dtype())), b.div(1.0, b.sub(1.0, ratio))));
  c.output(1, kept);
}

}  // namespace

std::vector<Operator> random_operators() {
  return {
      Operator("Bernoulli", bernoulli).since(15).type_sensitive(),
      Operator("Dropout", dropout),
      Operator("Multinomial", multinomial).since(7),
      Operator("RandomNormal", normal),
      Operator("RandomNormalLike", normal).type_sensitive(),
      Operator("RandomUniform", uniform),
      Operator("RandomUniformLike", uniform).type_sensitive(),
  };
}

}  // namespace mlpk::import
