/* Keeps what a call overwrites in a cache, so that a call which fails can put it back.

   A journal is 64-bit words. The first counts the others. Each entry is the old bytes, padded to whole words,
   then their place in the cache, then their count. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_JOURNAL_H
#define MLPK_JOURNAL_H

#include "mlpk_call.h"

static inline void mlpk_clear_journal(uint8_t* journal) { *(int64_t*)(void*)journal = 0; }

/* All three numbers are in bytes, and the first two from the cache's start. */
static inline void mlpk_save(void* cache, int64_t journal, int64_t place, int64_t count) {
  int64_t* const words = (int64_t*)(void*)((uint8_t*)cache + journal);
  MLPK_COPY(words + words[0] + 1, (uint8_t*)cache + place, (size_t)count);
  words[0] += (count + 7) / 8 + 2;
  words[words[0] - 1] = place;
  words[words[0]] = count;
}

static inline void mlpk_undo(uint8_t* cache, const uint8_t* journal) {
  const int64_t* const words = (const int64_t*)(const void*)journal;
  for (int64_t end = words[0]; end > 0;) {
    const int64_t place = words[end - 1];
    const int64_t count = words[end];
    end -= (count + 7) / 8 + 2;
    MLPK_COPY(cache + place, words + end + 1, (size_t)count);
  }
}

#endif
