#include "packager/ops/attention.h"

#include <limits>

#include "formats/base/error.h"
#include "packager/ops/sample.h"

namespace mlpk::ops {

namespace {

void expect_heads(Value x) {
  if (x.rank() != 4) fail("expected [batch,heads,sequence,width], found {}", to_string(x.type()));
}

// Multiplies each head of `left` by the head of `right` that serves it. The heads that share one are stacked
// into one taller matrix, so that `right` is neither copied nor read again for each.
Value grouped_matmul(Builder& b, Value left, Value right) {
  if (left.dim(1) == right.dim(1)) return b.matmul(left, right);
  const auto group = right.dim(1) == 0 ? std::nullopt : exact_div(left.dim(1), right.dim(1));
  if (!group) {
    fail("{} query heads are not a multiple of {} key and value heads", to_string(left.dim(1)),
         to_string(right.dim(1)));
  }
  const Value stacked = b.reshape(left, {left.dim(0), right.dim(1), *group * left.dim(2), left.dim(3)});
  return b.reshape(b.matmul(stacked, right), {left.dim(0), left.dim(1), left.dim(2), right.dim(3)});
}

}  // namespace

Value split_heads(Builder& b, Value x, int64_t heads) {
  const auto width = x.rank() == 3 && heads > 0 ? exact_div(x.dim(2), heads) : std::nullopt;
  if (!width) fail("{} does not split into {} heads", to_string(x.type()), heads);
  return b.transpose(b.reshape(x, {x.dim(0), x.dim(1), heads, *width}), {0, 2, 1, 3});
}

Value merge_heads(Builder& b, Value x) {
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value attention_scores(Builder& b, Value queries, Value keys, std::optional<double> scale) {
  expect_heads(queries);
  expect_heads(keys);
  queries = b.widen(queries);
  const Value products = grouped_matmul(b, queries, b.transpose(b.widen(keys), {0, 1, 3, 2}));
  if (scale) return b.mul(products, *scale);
  return b.mul(products, b.div(1.0, b.unary(Fn::Sqrt, real_size(b, queries.dim(3), products.dtype()))));
}

Value soft_cap(Builder& b, Value scores, double cap) {
  return cap > 0 ? b.mul(b.unary(Fn::Tanh, b.div(scores, cap)), cap) : scores;
}

Value mask_scores(Builder& b, Value scores, Value allowed) {
  return b.select(allowed, scores, -std::numeric_limits<double>::infinity());
}

Value length_mask(Builder& b, Value scores, Value ends) {
  const Value limits = b.reshape(b.cast(ends, DType::I64), {scores.dim(0), 1, 1, 1});
  return b.lt(b.iota(scores.dim(3), 3, 4), limits);
}

Value without_padding(Builder& b, Value heads, Value ends) {
  expect_heads(heads);
  const Value limits = b.reshape(b.cast(ends, DType::I64), {heads.dim(0), 1, 1, 1});
  return b.select(b.lt(b.iota(heads.dim(2), 2, 4), limits), b.widen(heads), 0.0);
}

Value attend(Builder& b, Value weights, Value values) {
  expect_heads(values);
  values = b.widen(values);
  return grouped_matmul(b, b.cast(b.widen(weights), values.dtype()), values);
}

Value rotate_heads(Builder& b, Value x, Value cosines, Value sines, bool interleaved) {
  expect_heads(x);
  if (cosines.rank() != 3 || sines.rank() != 3) {
    fail("expected cosines and sines for each token, found {} and {}", to_string(cosines.type()),
         to_string(sines.type()));
  }
  const Dim& n = cosines.dim(2);
  b.require_le(n * 2, x.dim(3), "the rotated width and the head's");

  // With the two elements of a pair on an axis of their own, the rotation is one elementwise expression.
  const int pair_axis = interleaved ? 4 : 3;
  ir::Shape paired = {x.dim(0), x.dim(1), x.dim(2), n};
  paired.insert(paired.begin() + pair_axis, 2);
  const Value wide = b.widen(x);
  const Value pairs = b.reshape(b.slice(wide, 3, 0, n * 2), paired);
  const auto lined_up = [&](Value table) { return b.unsqueeze(b.unsqueeze(b.widen(table), 1), pair_axis); };
  const Value signs = b.cast(b.sub(b.mul(b.iota(2, pair_axis, 5), 2.0), 1.0), wide.dtype());
  const Value straight = b.mul(pairs, lined_up(cosines));
  const Value signed_sines = b.mul(lined_up(sines), signs);
  const Value turned = b.add(straight, b.mul(b.reverse(pairs, pair_axis), signed_sines));
  Value result = b.reshape(turned, {x.dim(0), x.dim(1), x.dim(2), n * 2});
  if (n * 2 != x.dim(3)) result = b.concat({result, b.slice(wide, 3, n * 2, x.dim(3) - n * 2)}, 3);
  return b.narrow(result, x.dtype());
}

LinearAttentionResult linear_attention(Builder& b, const LinearAttention& attention) {
  const Dim& tokens = attention.queries.dim(2);
  const auto step = [&](const Values& parameters) {
    // [batch, heads, 1, width], and the same as a column.
    const auto row = [&](Value heads) { return b.take(heads, b.reshape(parameters[0], {1}), 2); };
    const auto column = [&](Value heads) { return b.transpose(row(heads), {0, 1, 3, 2}); };
    Value state = parameters[1];
    if (attention.decays) state = b.mul(state, b.unary(Fn::Exp, column(attention.decays)));
    Value written = row(attention.values);
    if (attention.rates) {
      written = b.sub(written, b.matmul(row(attention.keys), state));
      written = b.mul(row(attention.rates), written);
    }
    state = b.add(state, b.mul(column(attention.keys), written));
    Values results = {state, grouped_matmul(b, row(attention.queries), state)};
    if (attention.keeps_states) results.push_back(state);
    return results;
  };
  if (tokens == 1) {
    const Values results = step({b.size(0), attention.state});
    return {results[1], results[0], attention.keeps_states ? b.unsqueeze(results[0], 1) : Value()};
  }
  const Values results = b.repeat(tokens, {attention.state}, step);
  return {b.move_axis(b.squeeze(results[1], 3), 0, 2), results[0],
          attention.keeps_states ? b.move_axis(results[2], 0, 1) : Value()};
}

}  // namespace mlpk::ops
