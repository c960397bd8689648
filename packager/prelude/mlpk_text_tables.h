/* The constant tables of a tokenizer, and how to read them. All lie in one array of 32-bit words, `t`, and
   each is known by the position of its first word.

     string     its length, then its bytes
     list       its length, then its words
     points     for each 256 code points the position of 256 words, which are their values
     trie       nodes of two words, level by level: (first child << 8 | the byte that leads here) and a value
     pairs      a mask, then that many slots and one more: two keys and a value. Some slots are empty
     automaton  the `points` of its classes and their number, then a row of steps for each state

   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TEXT_TABLES_H
#define MLPK_TEXT_TABLES_H

#include "mlpk_utf8.h"

#define MLPK_NONE 0xffffffffu

/* Beside a token's id: a chat's text never becomes this token. */
#define MLPK_GUARDED 0x80000000u
#define MLPK_ID_MASK 0x1fffffu

/* Beside the id of an added token. */
#define MLPK_WHOLE_WORD 0x40000000u
#define MLPK_STRIPS_LEFT 0x20000000u
#define MLPK_STRIPS_RIGHT 0x10000000u
#define MLPK_ONLY_IN_CHAT 0x08000000u

/* What a stage does, and what its `table`, `second` and `mode` are. */
enum mlpk_stage_kind {
  MLPK_STAGE_ADDED,    /* finds added tokens: their trie, and the points of mlpk_letter */
  MLPK_STAGE_MAP,      /* replaces characters: points, each an mlpk_mapping or a string */
  MLPK_STAGE_ORDER,    /* sorts combining marks: the points of their classes */
  MLPK_STAGE_COMPOSE,  /* joins marks to letters: the same, and pairs */
  MLPK_STAGE_CLUSTERS, /* SentencePiece's replacements: a trie of strings, and the points of
                          mlpk_cluster_class */
  MLPK_STAGE_REPLACE,  /* an automaton, and a string */
  MLPK_STAGE_STRIP,    /* the points of mlpk_letter; the mode has MLPK_STRIPS_LEFT or _RIGHT */
  MLPK_STAGE_PREPEND,  /* a string; the mode is an mlpk_prepending */
  MLPK_STAGE_SPLIT     /* an automaton, and whether to invert its matches; the mode is an mlpk_splitting */
};

enum mlpk_letter { MLPK_OTHER_LETTER, MLPK_SPACE_LETTER, MLPK_WORD_LETTER };
enum mlpk_mapping { MLPK_UNCHANGED, MLPK_BETWEEN_SPACES };
enum mlpk_prepending { MLPK_TO_EACH, MLPK_UNLESS_THERE, MLPK_TO_FIRST_UNLESS_THERE };
enum mlpk_splitting { MLPK_REMOVED, MLPK_ISOLATED, MLPK_WITH_PREVIOUS, MLPK_WITH_NEXT, MLPK_CONTIGUOUS };

/* Unicode's grapheme break classes. A spacing mark joins as an extension does, but ends an emoji. */
enum mlpk_cluster_class {
  MLPK_CLUSTER_OTHER,
  MLPK_CLUSTER_CR,
  MLPK_CLUSTER_LF,
  MLPK_CLUSTER_CONTROL,
  MLPK_CLUSTER_EXTEND,
  MLPK_CLUSTER_JOINER,
  MLPK_CLUSTER_SPACING,
  MLPK_CLUSTER_PREPEND,
  MLPK_CLUSTER_L,
  MLPK_CLUSTER_V,
  MLPK_CLUSTER_T,
  MLPK_CLUSTER_LV,
  MLPK_CLUSTER_LVT,
  MLPK_CLUSTER_EMOJI
};

typedef struct mlpk_stage {
  uint32_t kind;
  uint32_t table;
  uint32_t second;
  uint32_t mode;
} mlpk_stage;

enum mlpk_word_model { MLPK_WORD_PIECE, MLPK_BPE, MLPK_UNIGRAM };

/* The start of the array. A table that the model does not use is 0. */
typedef struct mlpk_tokenizer {
  uint32_t stages; /* a list of the words of each mlpk_stage */
  uint32_t before; /* lists of the ids that go around a text */
  uint32_t after;
  uint32_t model;
  uint32_t vocabulary;     /* a trie of ids */
  uint32_t unknown;        /* an id, or MLPK_NONE */
  uint32_t joins_unknowns; /* whether neighbours become one */
  uint32_t byte_ids;       /* a list of 256, for what the vocabulary lacks */
  uint32_t continuation;   /* WordPiece: the node of "##", or MLPK_NONE */
  uint32_t longest_word;   /* WordPiece: in characters */
  uint32_t merges;         /* BPE: pairs that give ranks */
  uint32_t merged;         /* BPE: a list of ids, by rank */
  uint32_t starts_as_bytes;
  uint32_t takes_whole_words; /* BPE: whether a word of the vocabulary needs no merging */
  uint32_t scores; /* Unigram: a list with the two words of a double for each id, and one for the unknown */
} mlpk_tokenizer;

/* The start of a detokenizer's array. For each id, the lists have the position of its bytes and their count.
 */
typedef struct mlpk_detokenizer {
  uint32_t first; /* as the first token of a text */
  uint32_t later;
  uint32_t bytes; /* a string */
} mlpk_detokenizer;

static inline const uint8_t* mlpk_string_at(const uint32_t* t, uint32_t string) {
  return (const uint8_t*)(t + string + 1);
}

static inline void mlpk_write_string(mlpk_writer* out, const uint32_t* t, uint32_t string) {
  mlpk_write(out, mlpk_string_at(t, string), mlpk_string_at(t, string) + t[string]);
}

static inline uint32_t mlpk_point_value(const uint32_t* t, uint32_t points, uint32_t point) {
  return t[t[points + (point >> 8)] + (point & 0xff)];
}

/* The root is node 0. A node's children end where those of the next node start. */
static inline uint32_t mlpk_trie_child(const uint32_t* trie, uint32_t node, uint8_t byte) {
  uint32_t child = trie[2 * node] >> 8;
  uint32_t count = (trie[2 * node + 2] >> 8) - child;
  if (count == 0) return MLPK_NONE;
  for (uint32_t half = count / 2; half > 0; count -= half, half = count / 2)
    child += (trie[2 * (child + half)] & 0xff) <= byte ? half : 0;
  return (trie[2 * child] & 0xff) == byte ? child : MLPK_NONE;
}

/* MLPK_NONE also for a value with any of the `barred` bits. */
static inline uint32_t mlpk_trie_value(const uint32_t* trie, uint32_t node, uint32_t barred) {
  return node == MLPK_NONE || (trie[2 * node + 1] & barred) ? MLPK_NONE : trie[2 * node + 1];
}

static inline uint32_t mlpk_trie_find(const uint32_t* trie, const uint8_t* at, const uint8_t* end) {
  uint32_t node = 0;
  while (at < end && node != MLPK_NONE) node = mlpk_trie_child(trie, node, *at++);
  return node;
}

static inline uint32_t mlpk_pair_hash(uint32_t first, uint32_t second) {
  return (uint32_t)(((uint64_t)first << 32 | second) * UINT64_C(0x9e3779b97f4a7c15) >> 37);
}

static inline uint32_t mlpk_pair_value(const uint32_t* pairs, uint32_t first, uint32_t second) {
  for (uint32_t place = mlpk_pair_hash(first, second);; ++place) {
    const uint32_t* slot = pairs + 1 + 3 * (place & pairs[0]);
    if (slot[2] == MLPK_NONE || (slot[0] == first && slot[1] == second)) return slot[2];
  }
}

/* The end of the match that starts at `at`, or null. A step is twice the next state, plus 1 if a match ends
   before the character. State 0 is dead, state 1 is the start, and the last class is the end of the text. */
static inline const uint8_t* mlpk_match(const uint32_t* t, uint32_t automaton, const uint8_t* at,
                                        const uint8_t* end, int64_t* patience) {
  const uint32_t classes = t[automaton + 1];
  const uint8_t* found = NULL;
  for (uint32_t state = 1; state != 0; --*patience) {
    const uint8_t* here = at;
    const uint32_t letter = at < end ? mlpk_point_value(t, t[automaton], mlpk_utf8_next(&at)) : classes - 1;
    const uint32_t step = t[automaton + 2 + state * classes + letter];
    if (step & 1) found = here;
    state = step >> 1;
  }
  return found;
}

#endif
