/* The leaves of the kernels that sort, select and walk trees.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_ORDER_H
#define MLPK_ORDER_H

#include <stddef.h>

#include "mlpk_float.h"

/* x, hidden from the optimiser, which would turn walks side by side into one chain of slow vector gathers. */
static inline size_t mlpk_opaque(size_t x) {
#if defined(__GNUC__)
  __asm__("" : "+r"(x));
#endif
  return x;
}

/* An integer that compares as x does: half the range, plus or minus the bits of |x|. NaN gives 0. */
static inline uint32_t mlpk_key_f32(float x) {
  const uint32_t half = 0x80000000;
  const uint32_t bits = mlpk_bits_from_f32(x);
  return (bits & ~half) > 0x7f800000 ? 0 : bits < half ? bits + half : 0 - bits;
}

static inline uint64_t mlpk_key_f64(double x) {
  const uint64_t half = 0x8000000000000000;
  const uint64_t bits = mlpk_bits_from_f64(x);
  return (bits & ~half) > 0x7ff0000000000000 ? 0 : bits < half ? bits + half : 0 - bits;
}

/* ---- Sorting. An entry is two words, a key and then its position, and entries order by both. */

static inline int mlpk_precedes(const uint64_t* entry, uint64_t key, uint64_t position) {
  return (entry[0] < key) | ((entry[0] == key) & (entry[1] < position));
}

static inline void mlpk_set_entry(uint64_t* entry, uint64_t key, uint64_t position) {
  entry[0] = key;
  entry[1] = position;
}

/* In a heap of `count` entries with the last in order on top, puts another in the top one's place. */
static inline void mlpk_heap_replace(uint64_t* heap, int64_t count, uint64_t key, uint64_t position) {
  int64_t at = 0;
  for (int64_t child = 1; child < count; at = child, child = 2 * child + 1) {
    if (child + 1 < count) child += mlpk_precedes(heap + 2 * child, heap[2 * child + 2], heap[2 * child + 3]);
    if (mlpk_precedes(heap + 2 * child, key, position)) break;
    mlpk_set_entry(heap + 2 * at, heap[2 * child], heap[2 * child + 1]);
  }
  mlpk_set_entry(heap + 2 * at, key, position);
}

/* Given positions 0, 1, 2, ... in turn, keeps the `count` first entries in order. Most cost one comparison.
   The count is at least 1. */
static inline void mlpk_heap_offer(uint64_t* heap, int64_t count, uint64_t key, int64_t position) {
  if (position >= count) {
    if (key < heap[0]) mlpk_heap_replace(heap, count, key, (uint64_t)position);
    return;
  }
  int64_t at = position;
  for (; at > 0 && heap[(at - 1) / 2 * 2] <= key; at = (at - 1) / 2) {
    mlpk_set_entry(heap + 2 * at, heap[(at - 1) / 2 * 2], heap[(at - 1) / 2 * 2 + 1]);
  }
  mlpk_set_entry(heap + 2 * at, key, (uint64_t)position);
}

static inline void mlpk_heap_sort(uint64_t* heap, int64_t count) {
  for (int64_t last = count - 1; last > 0; --last) {
    const uint64_t key = heap[2 * last];
    const uint64_t position = heap[2 * last + 1];
    mlpk_set_entry(heap + 2 * last, heap[0], heap[1]);
    mlpk_heap_replace(heap, last, key, position);
  }
}

/* Sorts stably, by one byte of the keys at a time, leaving out those in which all agree. `spare` has room
   for as many entries, and `starts` for 256 numbers. */
static inline void mlpk_radix_sort(uint64_t* entries, int64_t count, uint64_t* spare, int64_t* starts) {
  uint64_t varying = 0;
  for (int64_t i = 1; i < count; ++i) varying |= entries[2 * i] ^ entries[0];
  uint64_t* from = entries;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 255) == 0) continue;
    uint64_t* to = from == entries ? spare : entries;
    for (int digit = 0; digit < 256; ++digit) starts[digit] = 0;
    for (int64_t i = 0; i < count; ++i) ++starts[from[2 * i] >> shift & 255];
    for (int digit = 1; digit < 256; ++digit) starts[digit] += starts[digit - 1];
    for (int64_t i = count - 1; i >= 0; --i) {
      mlpk_set_entry(to + 2 * --starts[from[2 * i] >> shift & 255], from[2 * i], from[2 * i + 1]);
    }
    from = to;
  }
  for (int64_t i = 0; from != entries && i < 2 * count; ++i) entries[i] = from[i];
}

/* ---- Boxes: low y, low x, high y, high x */

/* Whether the intersection over union of box `count` with any before it is above the threshold. */
static inline int mlpk_is_suppressed(const float* boxes, int64_t count, float threshold) {
  const float* b = boxes + 4 * count;
  const float area = (b[2] - b[0]) * (b[3] - b[1]);
  for (const float* a = boxes; a != b; a += 4) {
    /* A NaN is lost here, but comes back through the areas. */
    const float height = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
    const float width = (a[3] < b[3] ? a[3] : b[3]) - (a[1] > b[1] ? a[1] : b[1]);
    if (!((height > 0) & (width > 0))) continue;
    const float shared = height * width;
    if (shared / ((a[2] - a[0]) * (a[3] - a[1]) + area - shared) > threshold) return 1;
  }
  return 0;
}

#endif
