#include "packager/import/onnx/attention.h"

#include <limits>

#include "formats/base/checked.h"
#include "packager/import/onnx/linear.h"
#include "packager/import/onnx/scope.h"
#include "packager/ops/attention.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"
#include "packager/ops/sample.h"

namespace mlpk::import {

namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// Booleans, or numbers to add. It may stop short of the last keys, which are then hidden.
Value read_mask(Context& c, Value scores) {
  Builder& b = c.builder();
  Value mask = b.with_rank(b.widen(c.input(3)), 4);
  const bool boolean = mask.dtype() == DType::Bool;
  if (!boolean) mask = b.cast(mask, scores.dtype());
  b.require_le(mask.dim(3), scores.dim(3), "the mask's last size and the number of keys");
  return b.pad(mask, {0, 0, 0, 0}, {0, 0, 0, scores.dim(3) - mask.dim(3)}, boolean ? 0 : kHidden);
}

// The keys that each query may see for their positions. Absent if those are all.
Value keys_in_reach(Context& c, Value scores, const Dim& past) {
  Builder& b = c.builder();
  Value visible;
  const auto require = [&](Value condition) { visible = visible ? b.both(visible, condition) : condition; };
  // In a cache that is kept outside, the queries are the last of the valid keys.
  const Value first = c.has_input(6) && !c.has_input(4)
                          ? b.sub(b.reshape(c.input(6, 1), {scores.dim(0), 1, 1, 1}), b.size(scores.dim(2)))
                          : b.size(past);
  const Value ahead = b.sub(b.iota(scores.dim(3), 3, 4), b.add(b.iota(scores.dim(2), 2, 4), first));
  if (c.flag_attr("is_causal")) require(b.le(ahead, 0.0));
  if (const int64_t left = c.int_attr("left_window_size", -1); left >= 0) require(b.ge(ahead, b.size(-left)));
  if (const int64_t right = c.int_attr("right_window_size", -1); right >= 0)
    require(b.le(ahead, b.size(right)));
  if (c.has_input(6)) require(ops::length_mask(b, scores, c.input(6, 1)));
  return visible;
}

// Precisions under 32 bits are met by computing in 32.
DType softmax_type(Context& c, Value scores) {
  return c.dtype_attr("softmax_precision", scores.dtype()) == DType::F64 ? DType::F64 : scores.dtype();
}

void attention(Context& c) {
  Builder& b = c.builder();
  const bool merged = c.input(0).rank() == 3;
  const auto heads = [&](int index, std::string_view count) {
    if (merged) return ops::split_heads(b, c.input(index), c.int_attr(count));
    if (c.has_attr(count)) b.require_eq(c.input(index, 4).dim(1), c.int_attr(count), "the numbers of heads");
    return c.input(index, 4);
  };
  const Value queries = heads(0, "q_num_heads");
  Value keys = heads(1, "kv_num_heads");
  Value values = heads(2, "kv_num_heads");
  Dim past = 0;
  if (c.has_input(4) || c.has_input(5)) {
    past = c.input(4, 4).dim(2);
    keys = b.concat({c.input(4), keys}, 2);
    values = b.concat({c.input(5, 4), values}, 2);
  }

  const Value products = ops::attention_scores(b, queries, keys, read_scale(c));
  const Value capped = ops::soft_cap(b, products, c.float_attr("softcap", 0));
  Value scores = capped;
  Value visible = keys_in_reach(c, scores, past);
  if (c.has_input(3)) {
    Value mask = read_mask(c, scores);
    if (mask.dtype() != DType::Bool) {
      scores = b.add(scores, mask);
      mask = b.unary(Fn::Not, b.eq(mask, kHidden));
    }
    visible = visible ? b.both(visible, mask) : mask;
  }
  if (visible) scores = ops::mask_scores(b, scores, visible);
  Value weights = b.cast(b.softmax(b.cast(scores, softmax_type(c, scores)), 3), scores.dtype());
  const Value valid = c.has_input(6) ? ops::without_padding(b, values, c.input(6, 1)) : values;
  Value y = b.cast(ops::attend(b, weights, valid), scores.dtype());
  // A query that sees no key gives zeros. Causality alone leaves it the first.
  if (visible && (c.has_input(3) || c.has_input(6) || c.has_attr("left_window_size"))) {
    const Value sees_any = b.reduce(Reduction::Max, visible, {3});
    weights = b.select(sees_any, weights, 0.0);
    y = b.select(sees_any, y, 0.0);
  }

  const Values stages = {products, capped, scores, weights};
  const int64_t stage = c.int_attr("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) fail("qk_matmul_output_mode is {}; expected 0 to 3", stage);
  c.output(0, b.narrow(merged ? ops::merge_heads(b, y) : y, queries.dtype()));
  c.output(1, keys);
  c.output(2, values);
  c.output(3, b.narrow(stages[stage], queries.dtype()));
}

void flex_attention(Context& c) {
  Builder& b = c.builder();
  Value scores = ops::attention_scores(b, c.input(0), c.input(1), read_scale(c));
  const DType precision = c.dtype_attr("softmax_precision", scores.dtype());
  const auto modified = [&](Value x, std::string_view attribute) {
    if (!c.has_attr(attribute)) return x;
    const std::vector<Datum> results = c.scope().call(c.graph_attr(attribute), {x});
    if (results.size() != 1 || results[0].kind != Datum::Kind::Tensor)
      fail("{} must give one tensor", attribute);
    return b.reshape(results[0].value, x.shape());
  };
  scores = modified(b.cast(scores, precision), "score_mod");
  c.output(ops::attend(b, modified(b.softmax(scores, 3), "prob_mod"), c.input(2)));
}

void rotary(Context& c) {
  const auto angles = [&](int index) {
    return c.has_input(3) ? c.builder().take(c.input(index, 2), c.input(3, 2), 0) : c.input(index, 3);
  };
  const Value cosines = angles(1);
  const Value sines = angles(2);
  c.output(rotary_embedding(c, cosines, sines, c.int_attr("num_heads", 0)));
}

void linear_attention(Context& c) {
  Builder& b = c.builder();
  const std::string rule = c.choice_attr("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (c.has_input(4) != rule.starts_with("gated") || c.has_input(5) != rule.ends_with("delta")) {
    fail("update_rule is \"{}\"; a gated rule and no other takes decay, and a delta rule beta", rule);
  }
  c.ignore_attr("chunk_size");  // a hint for tuning
  const int64_t given_heads = c.int_attr("kv_num_heads");
  const int64_t value_heads = c.opset() >= 29 ? c.int_attr("v_num_heads", 0) : 0;
  const int64_t key_heads = value_heads != 0 ? value_heads : given_heads;
  if (value_heads < 0 || given_heads < 1 || key_heads % given_heads != 0)
    fail("v_num_heads is {}; expected a multiple of kv_num_heads", value_heads);
  const auto heads = [&](int index, int64_t count) {
    return ops::split_heads(b, b.widen(c.input(index)), count);
  };
  const auto shared = [&](int index, int64_t count) {
    return ops::repeat_elements(b, heads(index, count), 1, key_heads / given_heads);
  };
  ops::LinearAttention attention = {shared(0, c.int_attr("q_num_heads")), shared(1, given_heads),
                                    heads(2, key_heads)};
  attention.keeps_states = c.wants_output(2);
  if (c.has_input(4)) attention.decays = heads(4, key_heads);
  if (c.has_input(5)) attention.rates = heads(5, c.input(5, 3).dim(2) == 1 ? 1 : key_heads);
  const DType dtype = attention.queries.dtype();
  const Shape state = {attention.keys.dim(0), key_heads, attention.keys.dim(3), attention.values.dim(3)};
  attention.state = c.has_input(3) ? b.broadcast(b.widen(c.input(3, 4)), state) : b.full(dtype, state, 0);

  const ops::LinearAttentionResult result = ops::linear_attention(b, attention);
  const auto scale = read_scale(c);
  const Value y = scale ? b.mul(result.outputs, *scale)
                        : b.div(result.outputs, b.unary(Fn::Sqrt, ops::real_size(b, state[2], dtype)));
  c.output(0, b.narrow(ops::merge_heads(b, y), c.input(0).dtype()));
  const DType stored = c.input(c.has_input(3) ? 3 : 0).dtype();
  c.output(1, b.narrow(result.state, stored));
  if (result.states) c.output(2, b.narrow(result.states, stored));
}

void causal_conv_with_state(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 3);
  const Value weights = c.input(1, 3);
  const int64_t dilation = c.opset() >= 29 ? c.positive_attr("dilation", 1) : 1;
  const int64_t kept = checked_mul(read_taps(c, weights)[0] - 1, dilation);
  const auto channels = weights.dim(0).constant();
  if (!channels) fail("the weights {} need a constant number of channels", to_string(weights.type()));
  if (c.has_input(3))
    b.require_eq(c.input(3, 3).dim(2), kept, "the length of past_state and the reach of the taps");
  const Value history =
      c.has_input(3) ? b.concat({c.input(3), x}, 2) : b.pad(x, {0, 0, kept}, {0, 0, 0}, 0.0);

  const Value taps_first = b.transpose(weights, {2, 1, 0});
  Value y =
      b.conv(ops::to_channels_last(b, history), taps_first, {{1}, {dilation}, {0}}, *channels, {x.dim(2)});
  if (c.has_input(2)) y = b.add(y, c.input(2, 1));
  if (c.choice_attr("activation", {"none", "silu", "swish"}) != "none") y = ops::swish(b, y, 1);
  c.output(0, ops::to_channels_first(b, y));
  c.output(1, b.slice(history, 2, x.dim(2), kept));
}

}  // namespace

std::optional<double> read_scale(Context& c) {
  const double scale = c.float_attr("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Value rotary_embedding(Context& c, Value cosines, Value sines, int64_t heads) {
  Builder& b = c.builder();
  const bool merged = c.input(0).rank() == 3;
  const Value x = merged ? ops::split_heads(b, c.input(0), heads) : c.input(0, 4);
  const int64_t width = c.int_attr("rotary_embedding_dim", 0);
  const Dim pairs = floor_div(width == 0 ? x.dim(3) : width, 2);
  b.require_le(pairs, cosines.dim(2), "half the rotated width and the caches' width");
  const Value used_cosines = b.slice(cosines, 2, 0, pairs);
  const Value y =
      ops::rotate_heads(b, x, used_cosines, b.slice(sines, 2, 0, pairs), c.flag_attr("interleaved"));
  return merged ? ops::merge_heads(b, y) : y;
}

std::vector<Operator> attention_operators() {
  return {
      Operator("Attention", attention).since(23).type_sensitive(),
      Operator("RotaryEmbedding", rotary).since(23),
      Operator("LinearAttention", linear_attention).since(27).type_sensitive(),
      Operator("CausalConvWithState", causal_conv_with_state).since(27),
      Operator("FlexAttention", flex_attention).in(kPreviewDomain),
  };
}

}  // namespace mlpk::import
