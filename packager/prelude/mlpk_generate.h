/* A language model's loop, and its conversation.

   A message only adds ids. Those go through the decoder when the next token is wanted:

     ids     | in the cache          | waiting |
             0                    cached     count

   A call works on a copy of these numbers, and stores that if it succeeds. What a failed call has written
   lies beyond them, so the conversation is as it was. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_GENERATE_H
#define MLPK_GENERATE_H

#include "mlpk_decoder.h"
#include "mlpk_detokenize.h"
#include "mlpk_tokenize.h"

enum mlpk_turn { MLPK_NO_TURN, MLPK_SYSTEM_TURN, MLPK_REPLY_TURN };

/* All zeros after a reset. */
typedef struct mlpk_conversation {
  int64_t count;
  int64_t cached;
  int64_t source;    /* the ids that the encoder has had */
  int64_t reply;     /* the position at which it starts */
  int64_t remaining; /* the most tokens that it may still get */
  uint64_t replies;
  uint64_t random;
  mlpk_sampling sampling;
  mlpk_spelling spelling;
  uint32_t turn;
} mlpk_conversation;

typedef char mlpk_conversation_fits[sizeof(mlpk_conversation) <= MLPK_KEPT_HEAD_BYTES ? 1 : -1];

enum {
  MLPK_GENERATE_ENCODER_TABLES = 2,
  MLPK_GENERATE_DECODER_TABLES,
  MLPK_GENERATE_MODE,
  MLPK_GENERATE_TEXT,
  MLPK_GENERATE_MAX_TOKENS,
  MLPK_GENERATE_TEMPERATURE,
  MLPK_GENERATE_TOP_P,
  MLPK_GENERATE_SEED,
  MLPK_GENERATE_ROLE
};

typedef struct mlpk_generator {
  mlpk_decoder decoder;
  const mlpk_generating* settings;
  mlpk_conversation state;
  int64_t* ids;
} mlpk_generator;

static inline int mlpk_refuse_argument(const mlpk_frame* frame, const char* text) {
  return mlpk_refuse(frame, MLPK_ERROR_ARGUMENT, text, 0, 0);
}

static inline int mlpk_read_choices(mlpk_generator* g) {
  const mlpk_frame* frame = g->decoder.frame;
  const mlpk_sampling sampling = {*(const float*)frame->inputs[MLPK_GENERATE_TEMPERATURE],
                                  *(const float*)frame->inputs[MLPK_GENERATE_TOP_P], g->settings->top_k};
  const int64_t seed = *(const int64_t*)frame->inputs[MLPK_GENERATE_SEED];
  mlpk_conversation* state = &g->state;
  state->remaining = *(const int64_t*)frame->inputs[MLPK_GENERATE_MAX_TOKENS];
  state->sampling = sampling;
  if (state->remaining < 0) return mlpk_refuse_argument(frame, "max_tokens cannot be negative");
  if (!(sampling.temperature >= 0 && sampling.temperature < -MLPK_NEVER))
    return mlpk_refuse_argument(frame, "temperature must be a number from 0");
  if (!(sampling.top_p > 0 && sampling.top_p <= 1))
    return mlpk_refuse_argument(frame, "top_p must be above 0, and at most 1");
  if (seed < -1) return mlpk_refuse_argument(frame, "seed must be a number from 0, or -1 for the instance's");
  /* The first reply after a reset draws what the instance's seed would as an argument. */
  state->random = seed >= 0 ? (uint64_t)seed : frame->options->seed + (state->replies << 32);
  return MLPK_OK;
}

/* Puts the template's text around a message, so that the tokenizer sees them as one. */
static inline int mlpk_dress_message(mlpk_generator* g, int64_t role, mlpk_source* text) {
  const mlpk_frame* frame = g->decoder.frame;
  const mlpk_generating* settings = g->settings;
  const uint32_t* t = g->decoder.lists;
  const uint32_t turn = g->state.turn;
  if (role == MLPK_ROLE_SYSTEM && !settings->has_system)
    return mlpk_refuse_argument(frame, "the model's template has no place for a system message");
  if (role == MLPK_ROLE_SYSTEM && turn != MLPK_NO_TURN)
    return mlpk_refuse_argument(frame, "a system message must be the first after a reset");
  if (role == MLPK_ROLE_ASSISTANT && turn != MLPK_REPLY_TURN)
    return mlpk_refuse_argument(frame, "the assistant's text must follow a user's");
  if (settings->trimmed_roles >> role & 1) {
    text->at = mlpk_after_spaces(t, (uint32_t)settings->letters, text->at, text->end);
    text->end = mlpk_before_spaces(t, (uint32_t)settings->letters, text->at, text->end);
  }

  uint8_t* const message = frame->arena + settings->message_at;
  mlpk_writer out = {message, frame->arena + settings->ids_at, 0};
  const int before = role == MLPK_ROLE_SYSTEM   ? MLPK_START_TO_SYSTEM
                     : turn == MLPK_NO_TURN     ? MLPK_START_TO_USER
                     : turn == MLPK_SYSTEM_TURN ? MLPK_SYSTEM_TO_USER
                                                : MLPK_REPLY_TO_USER;
  if (role != MLPK_ROLE_ASSISTANT) mlpk_write_string(&out, t, (uint32_t)settings->fragments[before]);
  text->typed = out.at;
  mlpk_write(&out, text->at, text->end);
  text->typed_end = out.at;
  if (role == MLPK_ROLE_USER) mlpk_write_string(&out, t, (uint32_t)settings->fragments[MLPK_USER_TO_REPLY]);
  text->at = message;
  text->end = out.at;
  text->continues = turn != MLPK_NO_TURN;
  return MLPK_OK;
}

static inline int mlpk_start_reply(mlpk_generator* g) {
  const mlpk_frame* frame = g->decoder.frame;
  const mlpk_generating* settings = g->settings;
  mlpk_conversation* state = &g->state;
  const int64_t size = frame->dims[0];
  const uint8_t* const bytes = size > 0 ? (const uint8_t*)frame->inputs[MLPK_GENERATE_TEXT] : frame->arena;
  const int64_t role = *(const int64_t*)frame->inputs[MLPK_GENERATE_ROLE];
  const int is_chat = settings->is_chat && role != MLPK_ROLE_RAW;
  mlpk_source text = {bytes, bytes + size, NULL, NULL, 0};
  if (role < 0 || role > MLPK_ROLE_RAW) return mlpk_refuse_argument(frame, "there is no such role");
  if (!is_chat && role != MLPK_ROLE_USER && role != MLPK_ROLE_RAW)
    return mlpk_refuse_argument(frame, "the model has no chat template, and so no roles");
  MLPK_TRY(mlpk_read_choices(g));
  MLPK_TRY(mlpk_check_text(frame, bytes, size));
  if (is_chat) MLPK_TRY(mlpk_dress_message(g, role, &text));

  int64_t* const ids = (int64_t*)(void*)(frame->arena + settings->ids_at);
  const int64_t context = settings->tokenizing.context;
  const int64_t earlier = is_chat && state->turn != MLPK_NO_TURN ? state->count : 0;
  int64_t count = 0;
  MLPK_TRY(mlpk_encode_text(frame, &settings->tokenizing,
                            (const uint32_t*)frame->inputs[MLPK_GENERATE_ENCODER_TABLES], text, ids, context,
                            &count));
  if (earlier + count > context) return mlpk_refuse_tokens(frame, earlier + count, context);
  if (earlier + count == 0 && role != MLPK_ROLE_SYSTEM)
    return mlpk_refuse_argument(frame, "the text has no token for the model to continue");
  if (earlier == 0) {
    /* From here on, what came before is overwritten. */
    MLPK_FILL(frame->kept, 0, MLPK_KEPT_HEAD_BYTES);
    state->count = state->cached = 0;
  }
  if (settings->has_encoder) {
    const uint32_t* opening = g->decoder.lists + settings->decoding.opening;
    MLPK_TRY(mlpk_run_encoder(&g->decoder, state->source = count, ids));
    for (count = 0; count < opening[0]; ++count) ids[count] = opening[1 + count];
  }
  for (int64_t i = 0; i < count; ++i) g->ids[state->count++] = ids[i];

  state->turn = !is_chat ? MLPK_NO_TURN : role == MLPK_ROLE_SYSTEM ? MLPK_SYSTEM_TURN : MLPK_REPLY_TURN;
  state->reply = state->count;
  state->spelling.held.count = 0;
  state->spelling.has_begun = !is_chat && !settings->has_encoder;
  if (role == MLPK_ROLE_SYSTEM || role == MLPK_ROLE_ASSISTANT) state->remaining = 0;
  if (state->remaining > 0) ++state->replies;
  return MLPK_OK;
}

/* A stop token is not kept: the template has the end of a turn. */
static inline int mlpk_next_token(mlpk_generator* g, mlpk_writer* out) {
  const mlpk_decoder* d = &g->decoder;
  mlpk_conversation* state = &g->state;
  void* const scratch = d->frame->arena + g->settings->sampling_at;
  if (state->count > d->settings->context)
    return mlpk_refuse(d->frame, MLPK_ERROR_CONTEXT, "the text with its reply so far", state->count,
                       d->settings->context);
  /* Logits are not kept, so a message that has added nothing takes the last id again. */
  if (state->cached == state->count) --state->cached;
  MLPK_TRY(mlpk_feed(d, g->ids, state->count, state->source, &state->cached));
  if (g->settings->repetition_penalty != 1)
    mlpk_penalise(d, g->ids, state->count, (float)g->settings->repetition_penalty, (float*)scratch);
  mlpk_suppress(d, state->count == state->reply);
  int64_t id = mlpk_best(d->logits, 0, d->settings->vocabulary);
  if (id < 0) return mlpk_refuse_logits(d->frame);
  if (state->sampling.temperature > 0) {
    id = mlpk_sample(d->logits, d->settings->vocabulary, id, state->sampling, mlpk_draw(&state->random),
                     (uint64_t*)scratch);
  }
  if (mlpk_is_listed(d->lists + d->settings->stops, id)) {
    state->remaining = 0;
  } else {
    --state->remaining;
    g->ids[state->count++] = id;
    mlpk_spell((const uint32_t*)d->frame->inputs[MLPK_GENERATE_DECODER_TABLES], id, &state->spelling, out);
  }
  if (state->remaining == 0) mlpk_give_up_character(&state->spelling.held, out);
  return MLPK_OK;
}

/* (settings, lists, then the inputs above) -> (reply: u8[reply_size]) */
MLPK_OUT_OF_LINE int mlpk_generate(const mlpk_frame* frame, int parts) {
  mlpk_generating settings;
  mlpk_generator g;
  MLPK_READ_SETTINGS(frame, settings);
  MLPK_COPY(&g.state, frame->kept, sizeof g.state);
  g.decoder = mlpk_decoder_of(frame, &settings.decoding, parts);
  g.settings = &settings;
  g.ids = (int64_t*)(void*)(frame->kept + MLPK_KEPT_HEAD_BYTES);
  const int64_t mode = *(const int64_t*)frame->inputs[MLPK_GENERATE_MODE];
  uint8_t* const reply = (uint8_t*)frame->outputs[0];
  mlpk_writer out = {reply, reply + settings.reply_bytes, 0};

  if (mode != MLPK_GENERATE_NEXT) MLPK_TRY(mlpk_start_reply(&g));
  while (g.state.remaining > 0 &&
         (mode == MLPK_GENERATE_WHOLE || (mode == MLPK_GENERATE_NEXT && out.at == reply)))
    MLPK_TRY(mlpk_next_token(&g, &out));
  MLPK_COPY(frame->kept, &g.state, sizeof g.state);
  frame->dims[1] = out.at - reply;
  return MLPK_OK;
}

#endif
