// The parts that every attention operator is made of. Heads are [batch, heads, sequence, width].
// Keys and values may have fewer heads than the queries: each then serves a run of neighbouring ones.
#pragma once

#include <optional>

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// [batch, sequence, heads * width] to heads, and back.
ir::Value split_heads(ir::Builder& b, ir::Value x, int64_t heads);
ir::Value merge_heads(ir::Builder& b, ir::Value x);

// [batch, query heads, queries, keys], widened. The default scale is 1 / sqrt(width).
ir::Value attention_scores(ir::Builder& b, ir::Value queries, ir::Value keys, std::optional<double> scale);

// cap * tanh(scores / cap), or the scores themselves unless the cap is positive.
ir::Value soft_cap(ir::Builder& b, ir::Value scores, double cap);

// The scores where `allowed` holds, and minus infinity elsewhere.
ir::Value mask_scores(ir::Builder& b, ir::Value scores, ir::Value allowed);

// bool [batch, 1, 1, keys]: the keys before each of the integer [batch] `ends`.
ir::Value length_mask(ir::Builder& b, ir::Value scores, ir::Value ends);

// Heads with zeros from each of the integer [batch] `ends` on, where a cache may hold anything.
ir::Value without_padding(ir::Builder& b, ir::Value heads, ir::Value ends);

// Weights in the shape of the scores, times the values: heads, widened.
ir::Value attend(ir::Builder& b, ir::Value weights, ir::Value values);

// Rotates pairs among the first 2 * n elements of each head by the angles whose cosines and sines are
// [batch, sequence, n]. A pair is two neighbours if `interleaved`, or else elements that are n apart.
ir::Value rotate_heads(ir::Builder& b, ir::Value x, ir::Value cosines, ir::Value sines, bool interleaved);

// For each token: state = exp(decay) * state + key * rate * (value - key . state), then output = query .
// state.
struct LinearAttention {
  ir::Value queries;
  ir::Value keys;
  ir::Value values;
  ir::Value decays;  // heads of width 1 or the keys'; absent: no decay
  ir::Value rates;   // heads of width 1; absent: the value is added as it is
  ir::Value state;   // [batch, key heads, key width, value width]
  bool keeps_states = false;
};

struct LinearAttentionResult {
  ir::Value outputs;  // heads
  ir::Value state;
  ir::Value states;  // after each token, on axis 1, if they are kept
};

// Operands are of one type, which is not storage-only.
LinearAttentionResult linear_attention(ir::Builder& b, const LinearAttention& attention);

}  // namespace mlpk::ops
