// The attention operators that ONNX Runtime's optimisers and model builders write.
#include "formats/base/checked.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/attention.h"
#include "packager/import/onnx/quantization.h"
#include "packager/ops/attention.h"
#include "packager/ops/movement.h"

namespace mlpk::import {

namespace {

struct Heads {
  Value queries;
  Value keys;
  Value values;
};

void refuse_flag(Context& c, std::string_view attribute) {
  if (c.flag_attr(attribute)) fail_unsupported("{} is not supported", attribute);
}

void refuse_input(const Context& c, int index, std::string_view name) {
  if (c.has_input(index)) fail_unsupported("the input {} is not supported", name);
}

constexpr std::string_view kPackedWidths = "the widths of queries, keys and values and the packed one";

// ---- Attention, QAttention and MultiHeadAttention

// A vector holds each sequence's end, and then perhaps its start. Otherwise 0 marks a hidden key.
Value visible_keys(Builder& b, Value scores, Value mask) {
  const Dim& batch = scores.dim(0);
  if (mask.rank() == 2) return b.gt(b.unsqueeze(b.unsqueeze(mask, 1), 1), 0.0);
  if (mask.rank() == 3) return b.gt(b.unsqueeze(mask, 1), 0.0);
  if (mask.rank() != 1 || mask.dim(0) == batch * 3 + 2) {
    fail_unsupported(
        "a mask of {} is not supported; expected lengths, ends and starts, or flags for each key",
        to_string(mask.type()));
  }
  if (mask.dim(0) != batch * 2) return ops::length_mask(b, scores, mask);
  const Value before_end = ops::length_mask(b, scores, b.slice(mask, 0, 0, batch));
  return b.both(before_end, b.unary(Fn::Not, ops::length_mask(b, scores, b.slice(mask, 0, batch, batch))));
}

// Padding is hidden by adding a finite amount, so a row without any visible key is still defined.
Value masked_attention(Context& c, const Heads& heads, const Dim& past, Value mask, Value bias) {
  constexpr float kDefaultFilter = -10000;
  Builder& b = c.builder();
  const double filter = c.float_attr("mask_filter_value", kDefaultFilter);
  Value scores = ops::attention_scores(b, heads.queries, heads.keys, read_scale(c));
  if (bias) scores = b.add(scores, bias);
  if (mask) {
    const Value visible = visible_keys(b, scores, mask);
    scores = b.add(scores, b.select(visible, b.scalar(scores.dtype(), 0), filter));
  }
  // A single query sees every key.
  if (c.flag_attr("unidirectional") && scores.dim(2) != 1) {
    const Value last_seen = b.add(b.iota(scores.dim(2), 0, 2), b.size(past));
    scores = ops::mask_scores(b, scores, b.le(b.iota(scores.dim(3), 1, 2), last_seen));
  }
  return ops::merge_heads(b, ops::attend(b, b.softmax(scores, 3), heads.values));
}

// Self-attention on projections that stand side by side, with keys and values cached in one tensor.
void packed_attention(Context& c, Value projections, Value mask, Value cache, Value bias) {
  Builder& b = c.builder();
  refuse_flag(c, "do_rotary");
  refuse_flag(c, "past_present_share_buffer");
  c.ignore_attr("rotary_embedding_dim");  // goes with do_rotary
  const Ints listed = c.ints_attr("qkv_hidden_sizes", {});
  if (!listed.empty() && listed.size() != 3)
    fail("qkv_hidden_sizes has {} values; expected 3", listed.size());
  const Shape widths = listed.empty() ? Shape(3, floor_div(projections.dim(2), 3)) : ir::to_shape(listed);
  const Values parts = ops::split(b, projections, -1, widths, kPackedWidths);
  const int64_t count = c.int_attr("num_heads");
  Heads heads = {ops::split_heads(b, parts[0], count), ops::split_heads(b, parts[1], count),
                 ops::split_heads(b, parts[2], count)};
  Value present = cache || c.wants_output(1) ? ops::stack(b, {heads.keys, heads.values}, 0) : Value();
  if (cache) {
    present = b.concat({cache, present}, 3);
    heads.keys = b.squeeze(b.slice(present, 0, 0, 1), 0);
    heads.values = b.squeeze(b.slice(present, 0, 1, 1), 0);
  }
  c.output(0, masked_attention(c, heads, heads.keys.dim(2) - heads.queries.dim(2), mask, bias));
  if (c.wants_output(1)) c.output(1, present);
}

void packed_attention(Context& c) {
  Builder& b = c.builder();
  Value projections = b.matmul(c.input(0, 3), c.input(1, 2));
  if (c.has_input(2)) projections = b.add(projections, c.input(2, 1));
  packed_attention(c, projections, c.optional_input(3), c.optional_input(4), c.optional_input(5));
}

void quantized_attention(Context& c) {
  Builder& b = c.builder();
  const ops::Quantized x = {c.input(0, 3), tensor_quantization(c, 3, 6)};
  const Value products = ops::quantized_matmul(b, x, right_operand(c, c.input(1, 2), 4, 7));
  packed_attention(c, b.add(products, c.input(2, 1)), c.optional_input(5), c.optional_input(8), {});
}

// From three tensors, or from [batch, sequence, heads, 2 or 3, width] that holds the last two or all.
Heads separate_heads(Context& c) {
  Builder& b = c.builder();
  const int64_t count = c.int_attr("num_heads");
  const auto member = [&](Value packed, int position) {
    return b.transpose(b.squeeze(b.slice(packed, 3, position, 1), 3), {0, 2, 1, 3});
  };
  if (!c.has_input(1)) return {member(c.input(0, 5), 0), member(c.input(0), 1), member(c.input(0), 2)};
  const Value queries = ops::split_heads(b, c.input(0), count);
  if (!c.has_input(2)) return {queries, member(c.input(1, 5), 0), member(c.input(1), 1)};
  if (c.input(1).rank() == 4) return {queries, c.input(1), c.input(2, 4)};
  return {queries, ops::split_heads(b, c.input(1), count), ops::split_heads(b, c.input(2), count)};
}

void multi_head_attention(Context& c) {
  Builder& b = c.builder();
  refuse_input(c, 8, "past_sequence_length");
  refuse_input(c, 9, "cache_indirection");
  Heads heads = separate_heads(c);
  if (c.has_input(3)) {
    const auto width = [](Value x) { return x.dim(1) * x.dim(3); };
    const auto biased = [&](Value x, Value bias) {
      return b.add(x, b.reshape(bias, {x.dim(1), 1, x.dim(3)}));
    };
    const Shape widths = {width(heads.queries), width(heads.keys), width(heads.values)};
    const Values biases = ops::split(b, c.input(3, 1), -1, widths, kPackedWidths);
    heads.queries = biased(heads.queries, biases[0]);
    // Keys and values that come as heads are a cache, which has its bias already.
    if (!c.has_input(1) || c.input(1).rank() != 4) {
      heads.keys = biased(heads.keys, biases[1]);
      heads.values = biased(heads.values, biases[2]);
    }
  }
  Dim past = 0;
  if (c.has_input(6) || c.has_input(7)) {
    past = c.input(6, 4).dim(2);
    heads.keys = b.concat({c.input(6), heads.keys}, 2);
    heads.values = b.concat({c.input(7, 4), heads.values}, 2);
  }
  c.output(0, masked_attention(c, heads, past, c.optional_input(4), c.optional_input(5)));
  c.output(1, heads.keys);
  c.output(2, heads.values);
}

// ---- GroupQueryAttention

Heads grouped_heads(Context& c) {
  Builder& b = c.builder();
  const int64_t query_heads = c.int_attr("num_heads");
  const int64_t key_heads = c.int_attr("kv_num_heads");
  if (c.has_input(1)) {
    return {ops::split_heads(b, c.input(0), query_heads), ops::split_heads(b, c.input(1), key_heads),
            ops::split_heads(b, c.input(2), key_heads)};
  }
  const Value all = ops::split_heads(b, c.input(0), checked_add(query_heads, checked_mul(2, key_heads)));
  return {b.slice(all, 1, 0, query_heads), b.slice(all, 1, query_heads, key_heads),
          b.slice(all, 1, query_heads + key_heads, key_heads)};
}

// The cache grows to total_sequence_length, unless it is a buffer that is longer already.
Dim cache_length(Context& c, const Dim& past, const Dim& tokens) {
  const Value total = c.builder().reshape(c.input(6), {});
  const auto known = c.known().sizes(total);
  return max(past, known ? known->front()
                         : c.builder().bind(total, "total_length", tokens.lower(), (past + tokens).upper()));
}

// Softmax with one more score for each head, whose share goes nowhere.
Value softmax_with_sink(Builder& b, Value scores, Value sinks) {
  const Value column = b.broadcast(sinks, {scores.dim(0), scores.dim(1), scores.dim(2), 1});
  return b.slice(b.softmax(b.concat({scores, column}, 3), 3), 3, 0, scores.dim(3));
}

void refuse_unusual_caches(Context& c) {
  refuse_flag(c, "sliding_window_cache");
  refuse_flag(c, "qk_output");
  c.choice_attr("k_quant_type", {"NONE"});
  c.choice_attr("v_quant_type", {"NONE"});
  refuse_input(c, 14, "q_norm_weight");
  refuse_input(c, 15, "k_norm_weight");
  refuse_input(c, 16, "query_seqlens");
  // These go with what was just refused.
  for (const std::string_view attribute : {"kv_cache_bit_width", "qk_norm_epsilon"}) c.ignore_attr(attribute);
}

void group_query_attention(Context& c) {
  Builder& b = c.builder();
  refuse_unusual_caches(c);
  Heads heads = grouped_heads(c);
  const Dim& batch = heads.queries.dim(0);
  const Dim& tokens = heads.queries.dim(2);

  // Each sequence has its own length. The new tokens end there, or are a first prompt padded on the right.
  const Value lengths = b.add(b.reshape(b.cast(c.input(5), DType::I64), {batch, 1}), 1.0);
  const Value cached = b.max(b.sub(lengths, b.size(tokens)), 0.0);
  const Value positions = b.add(cached, b.iota(tokens));
  const bool interleaved = c.flag_attr("rotary_interleaved");
  if (c.flag_attr("do_rotary")) {
    const Value ids = c.has_input(9) ? c.input(9, 2) : positions;
    const Value cosines = b.take(c.input(7, 2), ids, 0);
    const Value sines = b.take(c.input(8, 2), ids, 0);
    heads.queries = ops::rotate_heads(b, heads.queries, cosines, sines, interleaved);
    heads.keys = ops::rotate_heads(b, heads.keys, cosines, sines, interleaved);
  }

  const Value rows = b.reshape(positions, {batch, 1, tokens, 1});
  const Dim past = c.has_input(3) ? c.input(3, 4).dim(2) : 0;
  const Dim length = cache_length(c, past, tokens);
  const auto appended = [&](int index, Value fresh) {
    const Value cache = c.has_input(index)
                            ? b.pad(c.input(index, 4), {0, 0, 0, 0}, {0, 0, length - past, 0}, 0.0)
                            : b.full(fresh.dtype(), {batch, fresh.dim(1), length, fresh.dim(3)}, 0);
    return b.scatter(cache, {0, 1, ir::kIndexed, 3}, {rows}, fresh, Reduction::Replace);
  };
  const Value keys = appended(3, heads.keys);
  const Value values = appended(4, heads.values);

  Value scores = ops::attention_scores(b, heads.queries, keys, read_scale(c));
  scores = ops::soft_cap(b, scores, c.float_attr("softcap", 0));
  if (c.has_input(10)) {
    scores = b.add(scores, b.pad(c.input(10, 4), {0, 0, 0, 0}, {0, 0, 0, length - c.input(10).dim(3)}, 0.0));
  }
  const Value ages = b.sub(rows, b.iota(length));
  Value visible = ops::length_mask(b, scores, lengths);
  if (c.flag_attr("causal", true)) visible = b.both(visible, b.ge(ages, 0.0));
  if (const int64_t window = c.int_attr("local_window_size", -1); window >= 0) {
    // Rows of padding keep all keys, so that they stay finite.
    const Value padding = b.ge(rows, b.reshape(lengths, {batch, 1, 1, 1}));
    visible = b.both(visible, b.either(b.lt(ages, static_cast<double>(window)), padding));
  }
  scores = ops::mask_scores(b, scores, visible);
  Value sinks = c.int_attr("smooth_softmax", -1) == 1 ? b.full(scores.dtype(), {1, 1, 1, 1}, 0) : Value();
  if (c.has_input(11)) sinks = b.reshape(c.input(11), {1, scores.dim(1), 1, 1});
  const Value weights = sinks ? softmax_with_sink(b, scores, sinks) : b.softmax(scores, 3);
  c.output(0, ops::merge_heads(b, ops::attend(b, weights, ops::without_padding(b, values, lengths))));
  c.output(1, keys);
  c.output(2, values);
}

// ---- RotaryEmbedding

void microsoft_rotary(Context& c) {
  Builder& b = c.builder();
  refuse_flag(c, "is_packed_batching");
  if (c.float_attr("scale", 1) != 1) fail_unsupported("a scale other than 1 is not supported");
  const Value x = c.input(0);
  if (x.rank() < 3) fail("the input is {}; expected 3 or 4 axes", to_string(x.type()));
  // A single position is that of the first token.
  Value ids = c.input(1);
  if (ids.rank() < 2) {
    const Value first = b.reshape(ids, {});
    ids = b.add(first, b.iota(x.dim(-2), 1, 2));
  }
  int64_t heads = c.int_attr("num_heads", 0);
  if (heads == 0) heads = floor_div(x.dim(-1), c.input(2, 2).dim(1) * 2).upper();
  const Value cosines = b.take(c.input(2, 2), ids, 0);
  c.output(rotary_embedding(c, cosines, b.take(c.input(3, 2), ids, 0), heads));
}

}  // namespace

std::vector<Operator> microsoft_attention_operators() {
  constexpr std::string_view kPackedLimits = "No rotary embedding, shared cache buffer or 4-D mask";
  return {
      Operator("Attention", packed_attention).in(kMicrosoftDomain).limit(kPackedLimits),
      Operator("QAttention", quantized_attention).in(kMicrosoftDomain).limit(kPackedLimits),
      Operator("MultiHeadAttention", multi_head_attention)
          .in(kMicrosoftDomain)
          .limit("No shared cache buffer, beams or qk output"),
      Operator("GroupQueryAttention", group_query_attention)
          .in(kMicrosoftDomain)
          .limit("No quantised or sliding cache, head norms, query_seqlens or qk output"),
      Operator("RotaryEmbedding", microsoft_rotary).in(kMicrosoftDomain).limit("No packed batches or scale"),
  };
}

}  // namespace mlpk::import
