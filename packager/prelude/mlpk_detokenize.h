/* From tokens to text.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_DETOKENIZE_H
#define MLPK_DETOKENIZE_H

#include "mlpk_builtin.h"
#include "mlpk_text_tables.h"

/* What lasts from one token to the next. All zeros at the start of a text. */
typedef struct mlpk_spelling {
  mlpk_unfinished held;
  uint32_t has_begun;
} mlpk_spelling;

/* A special token has no text, and nor has an id that only the model knows. */
static inline void mlpk_spell(const uint32_t* t, int64_t id, mlpk_spelling* state, mlpk_writer* out) {
  const mlpk_detokenizer* tables = (const mlpk_detokenizer*)t;
  if (id >= t[tables->later] / 2) return;
  const uint32_t* place = t + (state->has_begun ? tables->later : tables->first) + 1 + 2 * id;
  if (place[0] == MLPK_NONE) return;
  state->has_begun = 1;
  for (uint32_t i = 0; i < place[1]; ++i)
    mlpk_write_whole(&state->held, out, mlpk_string_at(t, tables->bytes)[place[0] + i]);
}

/* Drops the spaces at both ends, and gives the size that is left. */
static inline int64_t mlpk_trim_spaces(uint8_t* text, int64_t size) {
  int64_t skipped = 0;
  while (size > 0 && text[size - 1] == ' ') --size;
  while (skipped < size && text[skipped] == ' ') ++skipped;
  for (int64_t i = skipped; i < size; ++i) text[i - skipped] = text[i];
  return size - skipped;
}

/* (settings, tables, ids: i64[count]) -> (text: u8[size]) */
MLPK_OUT_OF_LINE int mlpk_detokenize(const mlpk_frame* frame, int parts) {
  mlpk_detokenizing settings;
  MLPK_READ_SETTINGS(frame, settings);
  const uint32_t* t = (const uint32_t*)frame->inputs[1];
  const int64_t* ids = (const int64_t*)frame->inputs[2];
  uint8_t* const text = (uint8_t*)frame->outputs[0];
  (void)parts;
  frame->dims[1] = 0;
  if (frame->dims[0] == 0) return MLPK_OK;
  mlpk_writer out = {text, text + frame->dims[0] * settings.bytes_for_an_id, 0};
  mlpk_spelling state = {{{0}, 0}, 0};
  for (int64_t i = 0; i < frame->dims[0]; ++i) {
    if (ids[i] < 0 || ids[i] >= t[((const mlpk_detokenizer*)t)->later] / 2) return MLPK_ERROR_INDEX;
    mlpk_spell(t, ids[i], &state, &out);
  }
  mlpk_give_up_character(&state.held, &out);
  frame->dims[1] = settings.trims ? mlpk_trim_spaces(text, out.at - text) : out.at - text;
  return MLPK_OK;
}

#endif
