/* Running a decoder, and choosing a token from its logits.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_DECODER_H
#define MLPK_DECODER_H

#include "mlpk_builtin.h"
#include "mlpk_scalar_math.h"
#include "mlpk_word_models.h"

/* A decoder's parts. PROJECT turns the encoder's result into the keys and values that the decoder attends to.
 */
enum { MLPK_PART_DECODE, MLPK_PART_ENCODE, MLPK_PART_PROJECT, MLPK_PART_MEL };

#define MLPK_NEVER ((float)-MLPK_INFINITY)

typedef struct mlpk_decoder {
  const mlpk_frame* frame;
  const mlpk_decoding* settings;
  const uint32_t* lists;
  int parts;
  float* logits;
} mlpk_decoder;

static inline mlpk_decoder mlpk_decoder_of(const mlpk_frame* frame, const mlpk_decoding* settings,
                                           int parts) {
  const mlpk_decoder decoder = {frame, settings, (const uint32_t*)frame->inputs[1], parts,
                                (float*)(void*)(frame->arena + settings->logits_at)};
  return decoder;
}

static inline int mlpk_run_encoder(const mlpk_decoder* d, int64_t source, const void* input) {
  const mlpk_sizes sizes = {0, 0, source};
  MLPK_TRY(mlpk_call_part(d->frame, d->parts + MLPK_PART_ENCODE, &sizes, input, NULL));
  return mlpk_call_part(d->frame, d->parts + MLPK_PART_PROJECT, &sizes, NULL, NULL);
}

/* Gives the decoder the ids from `*cached` on, and leaves the logits of the last. */
static inline int mlpk_feed(const mlpk_decoder* d, const int64_t* ids, int64_t count, int64_t source,
                            int64_t* cached) {
  while (*cached < count) {
    const mlpk_sizes sizes = {mlpk_min_i64(count - *cached, d->settings->chunk), *cached, source};
    MLPK_TRY(mlpk_call_part(d->frame, d->parts + MLPK_PART_DECODE, &sizes, ids + *cached, d->logits));
    *cached += sizes.count;
  }
  return MLPK_OK;
}

static inline int mlpk_is_listed(const uint32_t* list, int64_t id) {
  for (uint32_t i = 0; i < list[0]; ++i) {
    if (list[1 + i] == id) return 1;
  }
  return 0;
}

static inline void mlpk_suppress(const mlpk_decoder* d, int is_first) {
  const uint32_t* always = d->lists + d->settings->suppressed;
  const uint32_t* first = d->lists + d->settings->not_first;
  for (uint32_t i = 0; i < always[0]; ++i) d->logits[always[1 + i]] = MLPK_NEVER;
  for (uint32_t i = 0; is_first && i < first[0]; ++i) d->logits[first[1 + i]] = MLPK_NEVER;
}

/* The first of the largest, or -1 if none is a finite number. */
static inline int64_t mlpk_best(const float* logits, int64_t begin, int64_t end) {
  int64_t best = -1;
  float largest = MLPK_NEVER;
  for (int64_t id = begin; id < end; ++id) {
    if (!(logits[id] > largest)) continue;
    largest = logits[id];
    best = id;
  }
  return largest < -MLPK_NEVER ? best : -1;
}

static inline int mlpk_refuse_logits(const mlpk_frame* frame) {
  return mlpk_refuse(frame, MLPK_ERROR_ARGUMENT, "the model has given no finite logit", 0, 0);
}

/* Each id counts once, however often it has come. `scratch` has room for a float for each. */
static inline void mlpk_penalise(const mlpk_decoder* d, const int64_t* ids, int64_t count, float penalty,
                                 float* scratch) {
  const int64_t known = d->settings->vocabulary;
  for (int64_t i = 0; i < count; ++i) scratch[i] = ids[i] < known ? d->logits[ids[i]] : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] < known) d->logits[ids[i]] = scratch[i] < 0 ? scratch[i] * penalty : scratch[i] / penalty;
  }
}

/* From 0 to under 1, by SplitMix64. */
static inline double mlpk_draw(uint64_t* state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

typedef struct mlpk_sampling {
  float temperature;
  float top_p;
  int64_t top_k;
} mlpk_sampling;

/* Draws from the fewest likeliest tokens that hold top_p of the probability of the top_k. The logits become
   weights. `heap` has room for a key for each token. The keys that leave it gather at its end, likeliest
   last. */
static inline int64_t mlpk_sample(float* logits, int64_t count, int64_t best, mlpk_sampling how, double draw,
                                  uint64_t* heap) {
  const float largest = logits[best];
  uint32_t size = 0;
  double total = 0;
  for (int64_t id = 0; id < count; ++id) {
    const float exponent = (logits[id] - largest) / how.temperature;
    if (!(exponent > -40)) continue;
    total += logits[id] = mlpk_exp_f32(exponent);
    mlpk_heap_push(heap, &size, (uint64_t)~mlpk_bits_from_f32(logits[id]) << 32 | (uint64_t)id);
  }
  const uint32_t all = size;
  if (how.top_k > 0) total = 0;
  while (size > 0 && all - size < how.top_k) total += logits[(uint32_t)mlpk_heap_pop(heap, &size)];
  /* The first walk finds the weight that is kept, and the second the token at a share of that. */
  double wanted = how.top_p * total;
  uint32_t place = all;
  for (int walk = how.top_p < 1 ? 0 : 1; walk < 2; ++walk) {
    double sum = 0;
    if (walk == 1) wanted *= draw;
    for (place = all; place > (how.top_k > 0 ? size : 0) && (sum < wanted || place == all);) {
      if (--place < size) mlpk_heap_pop(heap, &size);
      sum += logits[(uint32_t)heap[place]];
    }
    wanted = sum;
  }
  return (uint32_t)heap[place];
}

#endif
