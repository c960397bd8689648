/* From a text to its tokens.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TOKENIZE_H
#define MLPK_TOKENIZE_H

#include "mlpk_builtin.h"
#include "mlpk_text_stages.h"
#include "mlpk_word_models.h"

static inline int mlpk_check_text(const mlpk_frame* frame, const uint8_t* text, int64_t size) {
  const int64_t valid = (int64_t)mlpk_utf8_valid(text, (size_t)size);
  return valid == size ? MLPK_OK : mlpk_refuse(frame, MLPK_ERROR_TEXT, "the text", valid, size);
}

static inline void mlpk_add_ids(mlpk_word_job* job, uint32_t list) {
  for (uint32_t i = 0; i < job->t[list]; ++i) mlpk_add_id(job, job->t[list + 1 + i]);
}

/* Gives where it has stopped, or null if a word was too long. */
static inline const uint8_t* mlpk_add_words(mlpk_word_job* job, const uint8_t* at, const uint8_t* end,
                                            int64_t enough) {
  for (const uint8_t* next = at; at < end && job->count < enough; at = next) {
    if (*at >= MLPK_MARK) {
      if (*at == MLPK_MARK) mlpk_add_id(job, (uint32_t)at[1] << 14 | (uint32_t)at[2] << 7 | at[3]);
      next = at + (*at == MLPK_MARK ? MLPK_MARK_BYTES : 1);
      continue;
    }
    next = mlpk_piece_end(at, end);
    if (job->model->model == MLPK_WORD_PIECE) {
      mlpk_word_piece(job, at, next);
    } else if (!(job->model->model == MLPK_BPE ? mlpk_byte_pairs(job, at, next)
                                               : mlpk_unigram(job, at, next))) {
      return NULL;
    }
  }
  return at;
}

/* Writes at most `room` ids for a valid text, and counts all. Only a chat's text gets no special ones around
 * it. */
MLPK_OUT_OF_LINE int mlpk_encode_text(const mlpk_frame* frame, const mlpk_tokenizing* settings,
                                      const uint32_t* t, mlpk_source text, int64_t* ids, int64_t room,
                                      int64_t* count) {
  /* Where the rest of a text is not looked at, so much must follow the last word that counts. */
  enum { MLPK_MARGIN = 256 };
  const mlpk_tokenizer* model = (const mlpk_tokenizer*)t;
  const int64_t size = text.end - text.at;
  const int is_chat = text.typed != NULL;
  const int is_cut = !is_chat && size > settings->longest_text;
  if (is_cut) text.end = mlpk_utf8_back(text.at + settings->longest_text + 1);
  mlpk_word_job job = {t,
                       model,
                       is_chat ? MLPK_GUARDED : 0,
                       ids,
                       0,
                       room,
                       frame->arena + 2 * settings->buffer_bytes,
                       (uint32_t)settings->word_units};
  const int64_t enough = settings->truncates && !is_chat ? room - t[model->after] : INT64_MAX;

  const uint8_t* rest = NULL;
  if (!is_chat) mlpk_add_ids(&job, model->before);
  if (mlpk_run_stages(t, model->stages, &text, frame->arena, (size_t)settings->buffer_bytes))
    rest = mlpk_add_words(&job, text.at, text.end, enough);
  if (!rest || (is_cut && text.end - rest < MLPK_MARGIN)) {
    return mlpk_refuse(frame, MLPK_ERROR_BOUND, "the tokenizer has too little room for this text, in bytes",
                       size, settings->longest_text);
  }
  if (job.count > enough) job.count = enough;
  if (!is_chat) mlpk_add_ids(&job, model->after);
  *count = job.count;
  return MLPK_OK;
}

static inline int mlpk_refuse_tokens(const mlpk_frame* frame, int64_t count, int64_t context) {
  return mlpk_refuse(frame, MLPK_ERROR_CONTEXT, "the text", count, context);
}

/* (settings, tables, text: u8[size]) -> (ids: i64[count]) */
MLPK_OUT_OF_LINE int mlpk_tokenize(const mlpk_frame* frame, int parts) {
  mlpk_tokenizing settings;
  MLPK_READ_SETTINGS(frame, settings);
  const int64_t size = frame->dims[0];
  const uint8_t* const bytes = size > 0 ? (const uint8_t*)frame->inputs[2] : frame->arena;
  const mlpk_source text = {bytes, bytes + size, NULL, NULL, 0};
  const int64_t room = mlpk_min_i64(settings.context, settings.ids_for_a_byte * size + settings.further_ids);
  int64_t* const count = &frame->dims[1];
  (void)parts;
  MLPK_TRY(mlpk_check_text(frame, bytes, size));
  MLPK_TRY(mlpk_encode_text(frame, &settings, (const uint32_t*)frame->inputs[1], text,
                            (int64_t*)frame->outputs[0], room, count));
  return *count <= room ? MLPK_OK : mlpk_refuse_tokens(frame, *count, room);
}

#endif
