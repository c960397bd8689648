/* The three ways from a word to its tokens: WordPiece, byte-pair encoding and Unigram.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_WORD_MODELS_H
#define MLPK_WORD_MODELS_H

#include "mlpk_text_tables.h"

typedef struct mlpk_word_job {
  const uint32_t* t;
  const mlpk_tokenizer* model;
  uint32_t barred; /* MLPK_GUARDED in a chat */
  int64_t* ids;
  int64_t count; /* also of those for which there was no room */
  int64_t room;
  void* scratch;  /* aligned for 64 bits */
  uint32_t units; /* in it: see below */
} mlpk_word_job;

static inline void mlpk_add_id(mlpk_word_job* job, uint32_t id) {
  if (job->count < job->room) job->ids[job->count] = id & MLPK_ID_MASK;
  ++job->count;
}

static inline uint32_t mlpk_find_token(const mlpk_word_job* job, const uint8_t* at, const uint8_t* end) {
  const uint32_t* trie = job->t + job->model->vocabulary;
  return mlpk_trie_value(trie, mlpk_trie_find(trie, at, end), job->barred);
}

static inline int mlpk_has_byte_ids(const mlpk_word_job* job, const uint8_t* at, const uint8_t* end) {
  if (!job->model->byte_ids) return 0;
  while (at < end && job->t[job->model->byte_ids + 1 + *at] != MLPK_NONE) ++at;
  return at == end;
}

/* ---- WordPiece: the longest token at each place. A word that cannot be finished is unknown as a whole. ----
 */

static inline void mlpk_word_piece(mlpk_word_job* job, const uint8_t* start, const uint8_t* end) {
  const uint32_t* trie = job->t + job->model->vocabulary;
  const int64_t count = job->count;
  uint32_t characters = 0;
  for (const uint8_t* at = start; at < end; ++at) characters += (*at & 0xc0) != 0x80;
  const uint8_t* at = start;
  while (at < end && characters <= job->model->longest_word) {
    uint32_t token = MLPK_NONE;
    uint32_t node = at == start ? 0 : job->model->continuation;
    for (const uint8_t* next = at; next < end && node != MLPK_NONE;) {
      node = mlpk_trie_child(trie, node, *next++);
      if (mlpk_trie_value(trie, node, job->barred) == MLPK_NONE) continue;
      token = mlpk_trie_value(trie, node, 0);
      at = next;
    }
    if (token == MLPK_NONE) break;
    mlpk_add_id(job, token);
  }
  if (at == end) return;
  job->count = count;
  mlpk_add_id(job, job->model->unknown);
}

/* ---- Byte-pair encoding: a linked list of symbols, and a heap of their merges by rank and then by place.
 * ---- */

typedef struct mlpk_symbol {
  uint32_t id; /* MLPK_NONE once it is merged away */
  uint32_t previous;
  uint32_t next;
} mlpk_symbol;

/* Of scratch, for each symbol. A merge takes one entry from the heap and adds two. */
#define MLPK_BPE_UNIT (sizeof(mlpk_symbol) + 2 * sizeof(uint64_t))

typedef struct mlpk_merging {
  uint64_t* heap;
  mlpk_symbol* symbols;
  uint32_t heap_size;
  uint32_t count;
} mlpk_merging;

static inline void mlpk_heap_push(uint64_t* heap, uint32_t* size, uint64_t key) {
  uint32_t place = (*size)++;
  for (; place > 0 && heap[(place - 1) / 2] > key; place = (place - 1) / 2)
    heap[place] = heap[(place - 1) / 2];
  heap[place] = key;
}

/* Takes the least, and leaves it in the place that has come free. */
static inline uint64_t mlpk_heap_pop(uint64_t* heap, uint32_t* size) {
  const uint64_t least = heap[0];
  const uint64_t key = heap[--*size];
  uint32_t place = 0;
  for (uint32_t child = 1; child < *size; place = child, child = 2 * child + 1) {
    if (child + 1 < *size && heap[child + 1] < heap[child]) ++child;
    if (heap[child] >= key) break;
    heap[place] = heap[child];
  }
  heap[place] = key;
  return heap[*size] = least;
}

static inline void mlpk_add_symbol(const mlpk_word_job* job, mlpk_merging* m, uint32_t id) {
  const mlpk_symbol symbol = {id & MLPK_ID_MASK, m->count - 1, m->count + 1};
  if (m->count < job->units) m->symbols[m->count] = symbol;
  ++m->count;
}

/* A character that has no token is its bytes, or unknown, or else is left out. An unknown one waits for the
   next character that has a token. */
static inline void mlpk_first_symbols(const mlpk_word_job* job, mlpk_merging* m, const uint8_t* at,
                                      const uint8_t* end) {
  const mlpk_tokenizer* model = job->model;
  int has_unknown = 0;
  for (const uint8_t* next = at; at < end; at = next) {
    next += model->starts_as_bytes ? 1 : mlpk_utf8_length(*at);
    const uint32_t id =
        model->starts_as_bytes ? job->t[model->byte_ids + 1 + *at] : mlpk_find_token(job, at, next);
    if (id == MLPK_NONE && mlpk_has_byte_ids(job, at, next)) {
      while (at < next) mlpk_add_symbol(job, m, job->t[model->byte_ids + 1 + *at++]);
      continue;
    }
    if (has_unknown && (id != MLPK_NONE || !model->joins_unknowns)) mlpk_add_symbol(job, m, model->unknown);
    has_unknown = id == MLPK_NONE && model->unknown != MLPK_NONE;
    if (id != MLPK_NONE) mlpk_add_symbol(job, m, id);
  }
  if (has_unknown) mlpk_add_symbol(job, m, model->unknown);
}

/* Of the symbol at `place` and the next. */
static inline uint32_t mlpk_merge_rank(const mlpk_word_job* job, const mlpk_merging* m, uint32_t place) {
  if (place >= m->count || m->symbols[place].id == MLPK_NONE || m->symbols[place].next >= m->count)
    return MLPK_NONE;
  const uint32_t rank = mlpk_pair_value(job->t + job->model->merges, m->symbols[place].id,
                                        m->symbols[m->symbols[place].next].id);
  return rank == MLPK_NONE || (job->t[job->model->merged + 1 + rank] & job->barred) ? MLPK_NONE : rank;
}

static inline void mlpk_offer_merge(const mlpk_word_job* job, mlpk_merging* m, uint32_t place) {
  const uint32_t rank = mlpk_merge_rank(job, m, place);
  if (rank != MLPK_NONE) mlpk_heap_push(m->heap, &m->heap_size, (uint64_t)rank << 32 | place);
}

/* This and mlpk_unigram give whether the scratch was enough. */
static inline int mlpk_byte_pairs(mlpk_word_job* job, const uint8_t* at, const uint8_t* end) {
  if (job->model->takes_whole_words && mlpk_find_token(job, at, end) != MLPK_NONE) {
    mlpk_add_id(job, mlpk_find_token(job, at, end));
    return 1;
  }
  uint64_t* const heap = (uint64_t*)job->scratch;
  const uint32_t* const merged = job->t + job->model->merged + 1;
  mlpk_merging m = {heap, (mlpk_symbol*)(heap + 2 * (size_t)job->units), 0, 0};
  mlpk_first_symbols(job, &m, at, end);
  if (m.count > job->units) return 0;
  for (uint32_t place = 0; place < m.count; ++place) mlpk_offer_merge(job, &m, place);
  while (m.heap_size > 0) {
    const uint64_t key = mlpk_heap_pop(heap, &m.heap_size);
    const uint32_t place = (uint32_t)key;
    const uint32_t rank = mlpk_merge_rank(job, &m, place);
    if (rank == MLPK_NONE || merged[rank] != merged[key >> 32]) continue;
    mlpk_symbol* symbol = &m.symbols[place];
    m.symbols[symbol->next].id = MLPK_NONE;
    symbol->id = merged[rank] & MLPK_ID_MASK;
    symbol->next = m.symbols[symbol->next].next;
    if (symbol->next < m.count) m.symbols[symbol->next].previous = place;
    mlpk_offer_merge(job, &m, symbol->previous);
    mlpk_offer_merge(job, &m, place);
  }
  for (uint32_t place = 0; place < m.count; place = m.symbols[place].next)
    mlpk_add_id(job, m.symbols[place].id);
  return 1;
}

/* ---- Unigram: the tokens whose scores have the highest sum, by Viterbi's algorithm. ---- */

/* The best tokens up to a byte. It is the unit of scratch. */
typedef struct mlpk_path {
  double score;
  uint32_t link; /* where the last of them starts, or MLPK_NONE */
  uint32_t id;
} mlpk_path;

static inline double mlpk_score(const mlpk_word_job* job, uint32_t position) {
  const uint32_t* words = job->t + job->model->scores + 1 + 2 * position;
  union {
    uint64_t bits;
    double number;
  } score = {(uint64_t)words[1] << 32 | words[0]};
  return score.number;
}

static inline void mlpk_offer_path(mlpk_path* paths, uint32_t from, uint32_t to, uint32_t id, double score) {
  const mlpk_path path = {paths[from].score + score, from, id};
  if (paths[to].link == MLPK_NONE || path.score > paths[to].score) paths[to] = path;
}

static inline void mlpk_add_unknown(mlpk_word_job* job, const uint8_t* at, const uint8_t* end) {
  const uint32_t id = mlpk_find_token(job, at, end);
  if (id != MLPK_NONE || !mlpk_has_byte_ids(job, at, end)) {
    mlpk_add_id(job, id != MLPK_NONE ? id : job->model->unknown);
  } else {
    while (at < end) mlpk_add_id(job, job->t[job->model->byte_ids + 1 + *at++]);
  }
}

static inline int mlpk_unigram(mlpk_word_job* job, const uint8_t* word, const uint8_t* end) {
  const uint32_t* trie = job->t + job->model->vocabulary;
  const uint32_t unknown = job->model->unknown;
  const uint32_t size = (uint32_t)(end - word);
  mlpk_path* paths = (mlpk_path*)job->scratch;
  if (size >= job->units) return 0;
  paths[0].score = 0;
  for (uint32_t to = 0; to <= size; ++to) paths[to].link = MLPK_NONE;
  for (uint32_t from = 0; from < size;) {
    const uint32_t next = from + mlpk_utf8_length(word[from]);
    int has_character = 0;
    for (uint32_t to = from, node = 0; to < size && node != MLPK_NONE;) {
      node = mlpk_trie_child(trie, node, word[to++]);
      const uint32_t id = mlpk_trie_value(trie, node, job->barred);
      if (id == MLPK_NONE) continue;
      mlpk_offer_path(paths, from, to, id & MLPK_ID_MASK, mlpk_score(job, id & MLPK_ID_MASK));
      has_character |= to == next;
    }
    if (!has_character)
      mlpk_offer_path(paths, from, next, unknown, mlpk_score(job, job->t[job->model->scores] / 2 - 1));
    from = next;
  }

  /* The links of the best path are turned round. */
  for (uint32_t at = size, after = size; at != MLPK_NONE;) {
    const uint32_t before = paths[at].link;
    paths[at].link = after;
    after = at;
    at = before;
  }
  for (uint32_t from = 0, to = 0; from < size; from = to) {
    to = paths[from].link;
    if (paths[to].id != unknown) {
      mlpk_add_id(job, paths[to].id);
      continue;
    }
    while (to < size && paths[paths[to].link].id == unknown) to = paths[to].link;
    mlpk_add_unknown(job, word + from, word + to);
  }
  return 1;
}

#endif
