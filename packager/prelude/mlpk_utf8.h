/* Reading and writing UTF-8.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_UTF8_H
#define MLPK_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Of the character that starts with this byte, or 0 if none does. */
static inline uint32_t mlpk_utf8_length(uint8_t first) {
  return first < 0x80 ? 1 : first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
}

/* Whether a character that starts with `first` may have `byte` at that position. The second byte rules out
   longer spellings, surrogates, and what lies beyond Unicode. */
static inline int mlpk_utf8_continues(uint8_t first, uint32_t position, uint8_t byte) {
  const int low = position > 1 ? 0x80 : first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const int high = position > 1 ? 0xbf : first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  return byte >= low && byte <= high;
}

/* The length of the longest valid start. */
static inline size_t mlpk_utf8_valid(const uint8_t* text, size_t size) {
  for (size_t at = 0; at < size;) {
    const uint32_t length = mlpk_utf8_length(text[at]);
    if (length == 0 || length > size - at) return at;
    for (uint32_t i = 1; i < length; ++i) {
      if (!mlpk_utf8_continues(text[at], i, text[at + i])) return at;
    }
    at += length;
  }
  return size;
}

/* This and the next are for valid text. It reads a character, and moves past it. */
static inline uint32_t mlpk_utf8_next(const uint8_t** at) {
  uint32_t point = *(*at)++;
  if (point < 0x80) return point;
  const uint32_t more = point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
  point &= 0x3fu >> more;
  for (uint32_t i = 0; i < more; ++i) point = point << 6 | (*(*at)++ & 0x3fu);
  return point;
}

/* The start of the character that ends here. */
static inline const uint8_t* mlpk_utf8_back(const uint8_t* at) {
  do --at;
  while ((*at & 0xc0) == 0x80);
  return at;
}

/* Gives the length. */
static inline uint32_t mlpk_utf8_put(uint32_t point, uint8_t* to) {
  const uint32_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  for (uint32_t i = length - 1; i > 0; --i, point >>= 6) to[i] = (uint8_t)(0x80 | (point & 0x3f));
  to[0] = (uint8_t)(length == 1 ? point : 0xff00u >> length | point);
  return length;
}

/* Room for bytes. Once something has not fitted, what it holds is of no use. */
typedef struct mlpk_writer {
  uint8_t* at;
  uint8_t* end;
  int is_full;
} mlpk_writer;

static inline void mlpk_write(mlpk_writer* out, const uint8_t* from, const uint8_t* end) {
  uint8_t* to = out->at;
  if (end - from > out->end - to) {
    out->is_full = 1;
    return;
  }
  while (from < end) *to++ = *from++;
  out->at = to;
}

static inline void mlpk_write_byte(mlpk_writer* out, uint8_t byte) { mlpk_write(out, &byte, &byte + 1); }

/* The start of a character whose other bytes are still to come. */
typedef struct mlpk_unfinished {
  uint8_t bytes[4];
  uint32_t count;
} mlpk_unfinished;

/* Writes U+FFFD for it, if there is one. */
static inline void mlpk_give_up_character(mlpk_unfinished* held, mlpk_writer* out) {
  const uint8_t replacement[3] = {0xef, 0xbf, 0xbd};
  if (held->count > 0) mlpk_write(out, replacement, replacement + 3);
  held->count = 0;
}

/* Takes any bytes, and writes only whole characters. */
static inline void mlpk_write_whole(mlpk_unfinished* held, mlpk_writer* out, uint8_t byte) {
  if (held->count > 0 && !mlpk_utf8_continues(held->bytes[0], held->count, byte))
    mlpk_give_up_character(held, out);
  held->bytes[held->count++] = byte;
  const uint32_t length = mlpk_utf8_length(held->bytes[0]);
  if (length == 0) {
    mlpk_give_up_character(held, out);
  } else if (length == held->count) {
    mlpk_write(out, held->bytes, held->bytes + length);
    held->count = 0;
  }
}

#endif
