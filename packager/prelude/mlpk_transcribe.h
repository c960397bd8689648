/* Speech to text, with an encoder of log-mel windows and a decoder.

   A recording that fits one window is filled up with silence. A longer one is decoded with timestamps, which
   come in pairs between the phrases. A window's last phrase may be cut, so the next window starts where that
   phrase does:

     <0.0> phrase <7.2><7.2> phrase <26.4><26.4> cut phr      the next window starts at 26.4 s

   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TRANSCRIBE_H
#define MLPK_TRANSCRIBE_H

#include "mlpk_decoder.h"
#include "mlpk_detokenize.h"

enum { MLPK_TRANSCRIBE_TABLES = 2, MLPK_TRANSCRIBE_SAMPLES, MLPK_TRANSCRIBE_LANGUAGE };

typedef struct mlpk_listener {
  mlpk_decoder decoder;
  const mlpk_transcribing* settings;
  const float* samples;
  int64_t size;
  int64_t length;   /* with the silence */
  int64_t frames;   /* of that length */
  int64_t language; /* its id, or -1 while it is not known */
  float loudest;
  int64_t* ids;
  int64_t count;
  int64_t start; /* of the ids that the model has chosen */
} mlpk_listener;

static inline float* mlpk_floats_at(const mlpk_listener* l, int64_t position) {
  return (float*)(void*)(l->decoder.frame->arena + position);
}

/* Computes log10 of the mel energies of a window, and gives how many of its frames are not silence. A frame
   is centred on its sample, and the signal is mirrored at its ends. */
static inline int mlpk_log_mel(const mlpk_listener* l, int64_t first, int64_t* heard) {
  const mlpk_transcribing* s = l->settings;
  const int64_t with_sound = mlpk_min_i64(l->frames, (l->size + s->fft / 2) / s->hop + 1);
  const mlpk_sizes sizes = {* heard = mlpk_min_i64(with_sound - first, s->frames), 0, 0};
  float* window = mlpk_floats_at(l, s->samples_at);
  if (*heard <= 0) return MLPK_OK;
  for (int64_t i = 0; i < (sizes.count + (s->fft - 1) / s->hop) * s->hop; ++i) {
    int64_t at = first * s->hop - s->fft / 2 + i;
    at = at < 0 ? -at : at < l->length ? at : 2 * (l->length - 1) - at;
    window[i] = at < l->size ? l->samples[at] : 0;
  }
  return mlpk_call_part(l->decoder.frame, l->decoder.parts + MLPK_PART_MEL, &sizes, window,
                        mlpk_floats_at(l, s->mel_at));
}

static inline void mlpk_note_loudest(mlpk_listener* l, int64_t heard) {
  const float* mel = mlpk_floats_at(l, l->settings->mel_at);
  for (int64_t i = 0; i < heard * l->settings->mels; ++i)
    l->loudest = mel[i] > l->loudest ? mel[i] : l->loudest;
}

/* Features reach 80 dB below the loudest of the whole recording, and are 0 beyond its frames. */
static inline int mlpk_encode_window(mlpk_listener* l, int64_t first) {
  const mlpk_transcribing* s = l->settings;
  const float* mel = mlpk_floats_at(l, s->mel_at);
  float* features = mlpk_floats_at(l, s->features_at);
  int64_t heard = 0;
  MLPK_TRY(mlpk_log_mel(l, first, &heard));
  mlpk_note_loudest(l, heard);
  for (int64_t band = 0; band < s->mels; ++band) {
    for (int64_t i = 0; i < s->frames; ++i) {
      const float level = mlpk_max_f32(i < heard ? mel[i * s->mels + band] : -10, l->loudest - 8);
      features[band * s->frames + i] = first + i < l->frames ? (level + 4) / 4 : 0;
    }
  }
  return mlpk_run_encoder(&l->decoder, s->positions, features);
}

static inline int mlpk_is_timestamp(const mlpk_listener* l, int64_t position) {
  return position >= l->start && l->ids[position] > l->settings->no_timestamps;
}

static inline void mlpk_forbid(const mlpk_listener* l, int64_t begin, int64_t end) {
  for (end = mlpk_min_i64(end, l->settings->decoding.vocabulary); begin < end; ++begin)
    l->decoder.logits[begin] = MLPK_NEVER;
}

/* A window starts with a timestamp. One that ends a phrase is followed by another or by the end, two are
   followed by text, and time moves on. A timestamp is taken where all of them together are likelier than any
   other token. */
static inline void mlpk_keep_time(const mlpk_listener* l) {
  const int64_t zero = l->settings->no_timestamps + 1;
  const int64_t end = l->settings->decoding.vocabulary;
  const float* logits = l->decoder.logits;
  const int after_one = mlpk_is_timestamp(l, l->count - 1);
  const int ends_phrase = after_one && l->count - 2 >= l->start && !mlpk_is_timestamp(l, l->count - 2);
  int64_t last = l->count - 1;
  while (last >= l->start && !mlpk_is_timestamp(l, last)) --last;
  mlpk_forbid(l, zero - 1, last < l->start ? zero : l->ids[last] + !ends_phrase);
  if (ends_phrase) mlpk_forbid(l, 0, l->decoder.lists[l->settings->decoding.stops + 1]);
  if (after_one && !ends_phrase) mlpk_forbid(l, zero, end);
  if (l->count == l->start) {
    mlpk_forbid(l, 0, zero);
    mlpk_forbid(l, zero + l->settings->latest_start + 1, end);
  }
  const int64_t word = mlpk_best(logits, 0, zero);
  float odds = 0;
  for (int64_t id = zero; word >= 0 && id < end; ++id) odds += mlpk_exp_f32(logits[id] - logits[word]);
  if (odds > 1) mlpk_forbid(l, 0, zero);
}

static inline int mlpk_decode_window(mlpk_listener* l) {
  const mlpk_decoder* d = &l->decoder;
  const mlpk_transcribing* s = l->settings;
  const uint32_t* languages = d->lists + s->languages;
  const int has_timestamps = l->frames > s->frames;
  int64_t cached = 0;
  l->count = 0;
  l->ids[l->count++] = d->lists[s->decoding.opening + 1];
  if (languages[0] > 0 && l->language < 0) {
    MLPK_TRY(mlpk_feed(d, l->ids, l->count, s->positions, &cached));
    for (uint32_t i = 1; i <= languages[0]; ++i) {
      if (i == 1 || d->logits[languages[i]] > d->logits[l->language]) l->language = languages[i];
    }
  }
  if (l->language >= 0) l->ids[l->count++] = l->language;
  if (s->task >= 0) l->ids[l->count++] = s->task;
  if (!has_timestamps) l->ids[l->count++] = s->no_timestamps;
  for (l->start = l->count; l->count < s->decoding.context; ++l->count) {
    MLPK_TRY(mlpk_feed(d, l->ids, l->count, s->positions, &cached));
    mlpk_suppress(d, l->count == l->start);
    if (has_timestamps) mlpk_keep_time(l);
    const int64_t id = l->ids[l->count] = mlpk_best(d->logits, 0, s->decoding.vocabulary);
    if (id < 0) return mlpk_refuse_logits(d->frame);
    if (mlpk_is_listed(d->lists + s->decoding.stops, id)) break;
  }
  return MLPK_OK;
}

/* Drops a last phrase that may be cut, and gives the frames from this window to the next. */
static inline int64_t mlpk_settle_window(mlpk_listener* l) {
  const mlpk_transcribing* s = l->settings;
  int64_t second = l->count - 1;
  if (mlpk_is_timestamp(l, second) && second > l->start && !mlpk_is_timestamp(l, second - 1))
    return s->frames;
  while (second > l->start && !(mlpk_is_timestamp(l, second) && mlpk_is_timestamp(l, second - 1))) --second;
  if (second <= l->start || l->ids[second - 1] == s->no_timestamps + 1) return s->frames;
  l->count = second;
  return (l->ids[second - 1] - s->no_timestamps - 1) * (s->frames / s->positions);
}

/* (settings, lists, then the inputs above) -> (text: u8[text_size]) */
MLPK_OUT_OF_LINE int mlpk_transcribe(const mlpk_frame* frame, int parts) {
  mlpk_transcribing s;
  mlpk_listener l;
  MLPK_READ_SETTINGS(frame, s);
  l.decoder = mlpk_decoder_of(frame, &s.decoding, parts);
  l.settings = &s;
  l.samples = (const float*)frame->inputs[MLPK_TRANSCRIBE_SAMPLES];
  l.size = frame->dims[0];
  l.length = mlpk_max_i64(l.size, s.frames * s.hop);
  l.frames = l.size > 0 ? l.length / s.hop : 0;
  l.loudest = -10;
  l.ids = (int64_t*)(void*)(frame->arena + s.ids_at);
  const uint32_t* languages = l.decoder.lists + s.languages;
  const int64_t language = *(const int64_t*)frame->inputs[MLPK_TRANSCRIBE_LANGUAGE];
  if (language < 0 || language > languages[0])
    return mlpk_refuse(frame, MLPK_ERROR_ARGUMENT, "there is no such language", 0, 0);
  l.language = language > 0 ? (int64_t)languages[language] : -1;
  for (int64_t i = 0; i < l.size; ++i) {
    if (!(mlpk_abs_f32(l.samples[i]) < -MLPK_NEVER))
      return mlpk_refuse(frame, MLPK_ERROR_ARGUMENT, "a sample is not a finite number", 0, 0);
  }

  for (int64_t first = s.frames, heard = 0; first < l.frames; first += s.frames) {
    MLPK_TRY(mlpk_log_mel(&l, first, &heard));
    mlpk_note_loudest(&l, heard);
  }
  uint8_t* const text = (uint8_t*)frame->outputs[0];
  const int64_t room = s.least_bytes + l.size / s.samples_for_a_byte;
  mlpk_writer out = {text, text + room, 0};
  mlpk_spelling spelling = {{{0}, 0}, 0};
  for (int64_t first = 0; first < l.frames;) {
    MLPK_TRY(mlpk_encode_window(&l, first));
    MLPK_TRY(mlpk_decode_window(&l));
    first += mlpk_settle_window(&l);
    for (int64_t i = l.start; i < l.count; ++i) {
      if (!mlpk_is_timestamp(&l, i))
        mlpk_spell((const uint32_t*)frame->inputs[MLPK_TRANSCRIBE_TABLES], l.ids[i], &spelling, &out);
    }
  }
  mlpk_give_up_character(&spelling.held, &out);
  if (out.is_full)
    return mlpk_refuse(frame, MLPK_ERROR_BOUND, "the transcript is too long, in bytes", room + 1, room);
  frame->dims[1] = mlpk_trim_spaces(text, out.at - text);
  return MLPK_OK;
}

#endif
