/* Ranked "did you mean" for names: freestanding C99 with no buffers, so that firmware has it too.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_SUGGEST_H
#define MLPK_SUGGEST_H

#include <stddef.h>

/* The distance between names that are not worth suggesting for one another. */
#define MLPK_NOT_CLOSE 255u

/* Returns name number `index` of a list. */
typedef const char* (*mlpk_name_at)(const void* list, size_t index);

/* Letter case does not count, and neither does the choice of separator. */
static inline int mlpk_internal_fold(char c) {
  if (c == '-' || c == '.' || c == ' ' || c == '/' || c == ':') return '_';
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline size_t mlpk_internal_length(const char* text) {
  /* volatile keeps a compiler from calling strlen, which a package may not need. */
  const volatile char* letters = text;
  size_t length = 0;
  while (letters[length]) ++length;
  return length;
}

static inline size_t mlpk_internal_common(const char* a, const char* b) {
  size_t length = 0;
  while (a[length] && mlpk_internal_fold(a[length]) == mlpk_internal_fold(b[length])) ++length;
  return length;
}

/* Whether `edits` insertions, deletions, replacements and swaps of neighbours are enough to turn a into b.
   It recurses `edits` deep. */
static inline int mlpk_internal_within(const char* a, const char* b, unsigned edits) {
  const size_t common = mlpk_internal_common(a, b);
  a += common;
  b += common;
  if (!*a && !*b) return 1;
  if (edits-- == 0) return 0;
  if (*a && mlpk_internal_within(a + 1, b, edits)) return 1;
  if (*b && mlpk_internal_within(a, b + 1, edits)) return 1;
  if (!*a || !*b) return 0;
  if (mlpk_internal_within(a + 1, b + 1, edits)) return 1;
  return mlpk_internal_fold(a[0]) == mlpk_internal_fold(b[1]) &&
         mlpk_internal_fold(a[1]) == mlpk_internal_fold(b[0]) && mlpk_internal_within(a + 2, b + 2, edits);
}

/* How far apart two names are. From near to far: letter case, one typo, a missing or extra prefix, two
   typos, a missing or extra ending, three typos, a prefix and a typo; then MLPK_NOT_CLOSE. */
static inline unsigned mlpk_name_distance(const char* a, const char* b) {
  const int a_is_shorter = mlpk_internal_length(a) < mlpk_internal_length(b);
  const char* shorter = a_is_shorter ? a : b;
  const char* longer = a_is_shorter ? b : a;
  const size_t short_length = mlpk_internal_length(shorter);
  const size_t long_length = mlpk_internal_length(longer);
  const char* tail = longer + (long_length - short_length);
  const int is_word = short_length >= 3;

  if (short_length == 0) return MLPK_NOT_CLOSE;
  if (mlpk_internal_within(a, b, 0)) return 0;
  if (long_length >= 2 && mlpk_internal_within(a, b, 1)) return 1;
  if (tail != longer && mlpk_internal_within(tail, shorter, 0)) {
    if (is_word || mlpk_internal_fold(tail[-1]) == '_') return 2;
  }
  if (long_length >= 6 && mlpk_internal_within(a, b, 2)) return 3;
  if (is_word && mlpk_internal_common(shorter, longer) == short_length) return 4;
  if (long_length >= 10 && mlpk_internal_within(a, b, 3)) return 5;
  for (tail = longer; short_length >= 5 && *tail; ++tail) {
    if (mlpk_internal_fold(*tail) == '_' && mlpk_internal_within(tail + 1, shorter, 1)) return 6;
  }
  return MLPK_NOT_CLOSE;
}

/* Writes the positions of up to `capacity` names that are close to `wanted` into `best`, nearest first and
   otherwise in the list's order, and returns how many it wrote. */
static inline size_t mlpk_suggest(const char* wanted, mlpk_name_at name_at, const void* list, size_t count,
                                  size_t* best, size_t capacity) {
  size_t found = 0;
  for (size_t index = 0; index < count; ++index) {
    const unsigned distance = mlpk_name_distance(wanted, name_at(list, index));
    size_t place = found;
    if (distance == MLPK_NOT_CLOSE) continue;
    for (; place > 0 && distance < mlpk_name_distance(wanted, name_at(list, best[place - 1])); --place) {
      if (place < capacity) best[place] = best[place - 1];
    }
    if (place < capacity) best[place] = index;
    if (found < capacity) ++found;
  }
  return found;
}

#endif
