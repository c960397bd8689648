/* What the compiler tells each built-in function, as a constant input. Every field takes 64 bits, so that the
   layout is the same on every machine. A field that ends in `_at` is a position in the function's arena, in
   bytes. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_SETTINGS_H
#define MLPK_SETTINGS_H

#include <stdint.h>

typedef struct mlpk_tokenizing {
  int64_t longest_text; /* in bytes; of a text that is truncated, only as many are looked at */
  int64_t buffer_bytes; /* for each of the two at the start of the arena, which a word's scratch follows */
  int64_t word_units;
  int64_t context;        /* the most ids */
  int64_t truncates;      /* whether to drop those beyond it */
  int64_t ids_for_a_byte; /* with the next, the most that any text has */
  int64_t further_ids;
} mlpk_tokenizing;

typedef struct mlpk_detokenizing {
  int64_t bytes_for_an_id;
  int64_t trims;
} mlpk_detokenizing;

enum mlpk_role { MLPK_ROLE_USER, MLPK_ROLE_SYSTEM, MLPK_ROLE_ASSISTANT, MLPK_ROLE_RAW };

/* The fixed text of a chat template, between what people and the model say. */
enum mlpk_fragment {
  MLPK_START_TO_USER,
  MLPK_START_TO_SYSTEM,
  MLPK_SYSTEM_TO_USER,
  MLPK_USER_TO_REPLY,
  MLPK_REPLY_TO_USER,
  MLPK_FRAGMENT_COUNT
};

enum mlpk_generate_mode { MLPK_GENERATE_WHOLE, MLPK_GENERATE_START, MLPK_GENERATE_NEXT };

/* What generating and transcribing share. The lists are in a table of words, as in mlpk_text_tables.h. */
typedef struct mlpk_decoding {
  int64_t context;
  int64_t chunk; /* the most tokens for one call of the decoder */
  int64_t vocabulary;
  int64_t logits_at;
  int64_t stops;      /* lists of ids */
  int64_t suppressed; /* which are never chosen */
  int64_t not_first;  /* which never start a reply */
  int64_t opening;    /* which an encoder's decoder is given first */
} mlpk_decoding;

typedef struct mlpk_generating {
  mlpk_decoding decoding;
  mlpk_tokenizing tokenizing;
  int64_t has_encoder;
  int64_t top_k; /* 0 for all */
  double repetition_penalty;
  int64_t is_chat;
  int64_t has_system;
  int64_t trimmed_roles;                  /* a bit for each */
  int64_t letters;                        /* points, for that */
  int64_t fragments[MLPK_FRAGMENT_COUNT]; /* strings */
  int64_t message_at;
  int64_t ids_at;
  int64_t sampling_at;
  int64_t reply_bytes;
} mlpk_generating;

/* The start of what generating keeps. The conversation's ids follow. */
#define MLPK_KEPT_HEAD_BYTES 128

typedef struct mlpk_transcribing {
  mlpk_decoding decoding;
  int64_t hop;
  int64_t fft;
  int64_t frames; /* of a window */
  int64_t mels;
  int64_t positions; /* that the encoder makes of a window */
  int64_t languages; /* a list of ids, which may be empty */
  int64_t task;      /* an id, or -1 */
  int64_t no_timestamps;
  int64_t latest_start; /* of the first timestamp, counted from the id after the above */
  int64_t samples_at;
  int64_t mel_at;
  int64_t features_at;
  int64_t ids_at;
  int64_t least_bytes; /* with the next, the room for the text */
  int64_t samples_for_a_byte;
} mlpk_transcribing;

enum mlpk_fit { MLPK_FIT_STRETCH, MLPK_FIT_CROP, MLPK_FIT_PAD, MLPK_FIT_SHORTEST_EDGE };
enum mlpk_filter { MLPK_BILINEAR, MLPK_BICUBIC, MLPK_LANCZOS, MLPK_NEAREST };

typedef struct mlpk_picturing {
  int64_t sizes[2]; /* of the result: height and width, or 0 for the picture's own */
  int64_t channels;
  int64_t is_planar;
  int64_t is_bgr;
  int64_t element_bytes;
  int64_t fit;
  int64_t shortest_edge;
  int64_t filter;
  int64_t taps_at[2];
  int64_t line_at;
  int64_t sums_at;
} mlpk_picturing;

#endif
