/* The stages that turn a text into words: added tokens, normalisers and splitting rules.

   Each stage copies the text from one buffer to another, a piece at a time. Two bytes that UTF-8 never has
   part the pieces: a cut, and a mark that is followed by a token's id in three times seven bits.

     Héllo,[SEP] you   ->   Héllo, MARK 0 0 102 _you   ->   hello CUT , MARK 0 0 102 you

   A text whose start has been dropped begins with a cut, so that no piece passes for the first.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TEXT_STAGES_H
#define MLPK_TEXT_STAGES_H

#include "mlpk_text_tables.h"

enum { MLPK_MARK = 0xfe, MLPK_CUT = 0xff, MLPK_MARK_BYTES = 4 };

/* One stage at work. */
typedef struct mlpk_pass {
  const uint32_t* t;
  mlpk_stage stage;
  mlpk_writer out;
  const uint8_t* start; /* of all the text */
  int64_t patience;     /* the steps that patterns may still take, which keeps their time linear */
  int is_chat;
  const uint8_t* typed; /* in a chat, the part in which no guarded token is found */
  const uint8_t* typed_end;
} mlpk_pass;

static inline void mlpk_drop(mlpk_pass* p, const uint8_t* at) {
  if (at == p->start) mlpk_write_byte(&p->out, MLPK_CUT);
}

static inline const uint8_t* mlpk_after_spaces(const uint32_t* t, uint32_t letters, const uint8_t* at,
                                               const uint8_t* end) {
  const uint8_t* next = at;
  while (at < end && mlpk_point_value(t, letters, mlpk_utf8_next(&next)) == MLPK_SPACE_LETTER) at = next;
  return at;
}

static inline uint32_t mlpk_letter_at(const uint32_t* t, uint32_t letters, const uint8_t* at) {
  return mlpk_point_value(t, letters, mlpk_utf8_next(&at));
}

static inline const uint8_t* mlpk_before_spaces(const uint32_t* t, uint32_t letters, const uint8_t* start,
                                                const uint8_t* at) {
  while (at > start && mlpk_letter_at(t, letters, mlpk_utf8_back(at)) == MLPK_SPACE_LETTER)
    at = mlpk_utf8_back(at);
  return at;
}

/* The longest that starts at `at`. */
static inline uint32_t mlpk_added_token(const mlpk_pass* p, const uint8_t* at, const uint8_t* end,
                                        const uint8_t** token_end) {
  const uint32_t* trie = p->t + p->stage.table;
  uint32_t token = MLPK_NONE;
  uint32_t node = 0;
  for (const uint8_t* next = at; next < end && node != MLPK_NONE;) {
    node = mlpk_trie_child(trie, node, *next++);
    const uint32_t barred = !p->is_chat                            ? MLPK_ONLY_IN_CHAT
                            : next > p->typed && at < p->typed_end ? MLPK_GUARDED
                                                                   : 0;
    if (mlpk_trie_value(trie, node, barred) == MLPK_NONE) continue;
    token = mlpk_trie_value(trie, node, 0);
    *token_end = next;
  }
  return token;
}

static inline void mlpk_find_added(mlpk_pass* p, const uint8_t* start, const uint8_t* end) {
  const uint32_t letters = p->stage.second;
  const uint8_t* done = start;
  const uint8_t* spaces_end = start;
  for (const uint8_t* next = start; next < end;) {
    const uint8_t* at = next++;
    const uint32_t token = mlpk_added_token(p, at, end, &next);
    if (token == MLPK_NONE) continue;
    if ((token & MLPK_WHOLE_WORD) &&
        ((at > start && mlpk_letter_at(p->t, letters, mlpk_utf8_back(at)) == MLPK_WORD_LETTER) ||
         (next < end && mlpk_letter_at(p->t, letters, next) == MLPK_WORD_LETTER)))
      continue;
    if (token & MLPK_STRIPS_LEFT) at = mlpk_before_spaces(p->t, letters, done, at);
    if (at > done) mlpk_write(&p->out, done, at);
    const uint8_t mark[MLPK_MARK_BYTES] = {MLPK_MARK, (uint8_t)(token >> 14 & 0x7f),
                                           (uint8_t)(token >> 7 & 0x7f), (uint8_t)(token & 0x7f)};
    mlpk_write(&p->out, mark, mark + MLPK_MARK_BYTES);
    if ((token & MLPK_STRIPS_RIGHT) && spaces_end < next)
      spaces_end = mlpk_after_spaces(p->t, letters, next, end);
    done = (token & MLPK_STRIPS_RIGHT) ? spaces_end : next;
  }
  mlpk_write(&p->out, done, end);
}

static inline void mlpk_replace_by(mlpk_pass* p, const uint8_t* at, uint32_t string) {
  if (p->t[string] == 0) mlpk_drop(p, at);
  mlpk_write_string(&p->out, p->t, string);
}

static inline void mlpk_map_characters(mlpk_pass* p, const uint8_t* next, const uint8_t* end) {
  while (next < end) {
    const uint8_t* at = next;
    const uint32_t mapping = mlpk_point_value(p->t, p->stage.table, mlpk_utf8_next(&next));
    if (mapping > MLPK_BETWEEN_SPACES) {
      mlpk_replace_by(p, at, mapping);
      continue;
    }
    if (mapping == MLPK_BETWEEN_SPACES) mlpk_write_byte(&p->out, ' ');
    mlpk_write(&p->out, at, next);
    if (mapping == MLPK_BETWEEN_SPACES) mlpk_write_byte(&p->out, ' ');
  }
}

/* A run of marks is read once for each class that it has. */
static inline void mlpk_order_marks(mlpk_pass* p, const uint8_t* next, const uint8_t* end) {
  while (next < end) {
    const uint8_t* run = next;
    while (next < end && mlpk_letter_at(p->t, p->stage.table, next) == 0) next += mlpk_utf8_length(*next);
    mlpk_write(&p->out, run, next);
    run = next;
    for (uint32_t wanted = 0; wanted != MLPK_NONE;) {
      uint32_t following = MLPK_NONE;
      for (next = run; next < end; next += mlpk_utf8_length(*next)) {
        const uint32_t found = mlpk_letter_at(p->t, p->stage.table, next);
        if (found == 0) break;
        if (found == wanted) mlpk_write(&p->out, next, next + mlpk_utf8_length(*next));
        if (found > wanted && found < following) following = found;
      }
      wanted = following;
    }
  }
}

/* What stays apart from a letter waits behind four bytes of room for it. */
static inline void mlpk_compose(mlpk_pass* p, const uint8_t* next, const uint8_t* end) {
  while (next < end && !p->out.is_full) {
    uint32_t letter = mlpk_utf8_next(&next);
    uint32_t blocking = 0; /* the class of the last mark that has stayed apart */
    const int is_letter = mlpk_point_value(p->t, p->stage.table, letter) == 0;
    uint8_t* const place = p->out.at;
    const uint8_t room[4] = {0};
    mlpk_write(&p->out, room, room + 4);
    while (is_letter && next < end) {
      const uint8_t* after = next;
      const uint32_t point = mlpk_utf8_next(&after);
      const uint32_t found = mlpk_point_value(p->t, p->stage.table, point);
      const uint32_t joined = blocking == 0 || blocking < found
                                  ? mlpk_pair_value(p->t + p->stage.second, letter, point)
                                  : MLPK_NONE;
      if (joined != MLPK_NONE) {
        letter = joined;
      } else if (found != 0) {
        blocking = found;
        mlpk_write(&p->out, next, after);
      } else {
        break;
      }
      next = after;
    }
    if (p->out.is_full) return;
    const uint8_t* const marks_end = p->out.at;
    p->out.at = place + mlpk_utf8_put(letter, place);
    mlpk_write(&p->out, place + 4, marks_end);
  }
}

static inline int mlpk_joins_cluster(uint32_t last, uint32_t next) {
  if (last == MLPK_CLUSTER_CR) return next == MLPK_CLUSTER_LF;
  if (last == MLPK_CLUSTER_LF || last == MLPK_CLUSTER_CONTROL) return 0;
  if (next >= MLPK_CLUSTER_CR && next <= MLPK_CLUSTER_CONTROL) return 0;
  if (last == MLPK_CLUSTER_PREPEND || (next >= MLPK_CLUSTER_EXTEND && next <= MLPK_CLUSTER_SPACING)) return 1;
  if (last == MLPK_CLUSTER_L)
    return next >= MLPK_CLUSTER_L && next <= MLPK_CLUSTER_LVT && next != MLPK_CLUSTER_T;
  if (last == MLPK_CLUSTER_V || last == MLPK_CLUSTER_LV)
    return next == MLPK_CLUSTER_V || next == MLPK_CLUSTER_T;
  return (last == MLPK_CLUSTER_T || last == MLPK_CLUSTER_LVT) && next == MLPK_CLUSTER_T;
}

/* Flags are not paired: half of one is already too long to be replaced with what follows it. */
static inline const uint8_t* mlpk_cluster_end(const mlpk_pass* p, const uint8_t* at, const uint8_t* end) {
  uint32_t last = mlpk_point_value(p->t, p->stage.second, mlpk_utf8_next(&at));
  int in_emoji = last == MLPK_CLUSTER_EMOJI;
  for (; at < end; at += mlpk_utf8_length(*at)) {
    const uint32_t next = mlpk_letter_at(p->t, p->stage.second, at);
    const int links_emoji = in_emoji && last == MLPK_CLUSTER_JOINER && next == MLPK_CLUSTER_EMOJI;
    if (!links_emoji && !mlpk_joins_cluster(last, next)) break;
    in_emoji = next == MLPK_CLUSTER_EMOJI || (in_emoji && last != MLPK_CLUSTER_JOINER &&
                                              (next == MLPK_CLUSTER_EXTEND || next == MLPK_CLUSTER_JOINER));
    last = next;
  }
  return at;
}

static inline uint32_t mlpk_shortest_key(const uint32_t* trie, const uint8_t* at, const uint8_t* end) {
  for (uint32_t node = 0; at < end && node != MLPK_NONE;) {
    node = mlpk_trie_child(trie, node, *at++);
    if (mlpk_trie_value(trie, node, 0) != MLPK_NONE) return mlpk_trie_value(trie, node, 0);
  }
  return MLPK_NONE;
}

/* A cluster of under six bytes is replaced whole if any start of it is a key. Others go by characters. */
static inline void mlpk_replace_clusters(mlpk_pass* p, const uint8_t* at, const uint8_t* end) {
  while (at < end) {
    const uint8_t* const cluster_end = mlpk_cluster_end(p, at, end);
    for (int is_whole = cluster_end - at < 6; at < cluster_end; is_whole = 0) {
      const uint8_t* const first_end = at + mlpk_utf8_length(*at);
      const uint8_t* const key_end = is_whole ? cluster_end : first_end;
      const uint32_t string = mlpk_shortest_key(p->t + p->stage.table, at, key_end);
      if (string == MLPK_NONE) mlpk_write(&p->out, at, first_end);
      if (string != MLPK_NONE) mlpk_write_string(&p->out, p->t, string);
      at = string == MLPK_NONE ? first_end : key_end;
    }
  }
}

/* The start of the next match, or the end of the piece. */
static inline const uint8_t* mlpk_search(mlpk_pass* p, const uint8_t* at, const uint8_t* end,
                                         const uint8_t** match_end) {
  for (; at < end && p->patience > 0; at += mlpk_utf8_length(*at)) {
    *match_end = mlpk_match(p->t, p->stage.table, at, end, &p->patience);
    if (*match_end) return at;
  }
  return *match_end = end;
}

static inline void mlpk_replace_matches(mlpk_pass* p, const uint8_t* at, const uint8_t* end) {
  for (const uint8_t* next = at; at < end; at = next) {
    const uint8_t* match = mlpk_search(p, at, end, &next);
    mlpk_write(&p->out, at, match);
    if (match < end) mlpk_replace_by(p, match, p->stage.second);
  }
}

static inline void mlpk_strip_spaces(mlpk_pass* p, const uint8_t* start, const uint8_t* end) {
  const uint8_t* at =
      p->stage.mode & MLPK_STRIPS_LEFT ? mlpk_after_spaces(p->t, p->stage.table, start, end) : start;
  if (p->stage.mode & MLPK_STRIPS_RIGHT) end = mlpk_before_spaces(p->t, p->stage.table, at, end);
  if (at > start) mlpk_drop(p, start);
  mlpk_write(&p->out, at, end);
}

static inline void mlpk_prepend(mlpk_pass* p, const uint8_t* at, const uint8_t* end) {
  const uint8_t* string = mlpk_string_at(p->t, p->stage.table);
  uint32_t equal = 0;
  while (equal < p->t[p->stage.table] && at + equal < end && at[equal] == string[equal]) ++equal;
  if (p->stage.mode == MLPK_TO_EACH ||
      (equal < p->t[p->stage.table] && (p->stage.mode == MLPK_UNLESS_THERE || at == p->start)))
    mlpk_write_string(&p->out, p->t, p->stage.table);
  mlpk_write(&p->out, at, end);
}

/* A piece is a row of matches and of the gaps between them. The mode says which neighbours stay together. */
static inline void mlpk_split(mlpk_pass* p, const uint8_t* start, const uint8_t* end) {
  const uint32_t mode = p->stage.mode;
  int last = 0;
  for (const uint8_t* at = start; at < end;) {
    const uint8_t* edges[3] = {at, NULL, NULL};
    edges[1] = mlpk_search(p, at, end, &edges[2]);
    for (int part = 0; part < 2; at = edges[++part]) {
      if (at == edges[part + 1]) continue;
      const int is_match = part != (int)p->stage.second;
      const int stays = mode == MLPK_CONTIGUOUS      ? is_match == last
                        : mode == MLPK_WITH_PREVIOUS ? is_match && !last
                                                     : mode == MLPK_WITH_NEXT && last && !is_match;
      last = is_match;
      if (mode == MLPK_REMOVED && is_match) continue;
      if (at > start && !stays) mlpk_write_byte(&p->out, MLPK_CUT);
      mlpk_write(&p->out, at, edges[part + 1]);
    }
  }
}

static inline const uint8_t* mlpk_piece_end(const uint8_t* at, const uint8_t* end) {
  while (at < end && *at < MLPK_MARK) ++at;
  return at;
}

static inline void mlpk_run_stage(mlpk_pass* p, const uint8_t* at, const uint8_t* end) {
  for (const uint8_t* next = at; at < end && !p->out.is_full; at = next) {
    if (*at >= MLPK_MARK) {
      next = at + (*at == MLPK_MARK ? MLPK_MARK_BYTES : 1);
      mlpk_write(&p->out, at, next);
      continue;
    }
    next = mlpk_piece_end(at, end);
    switch (p->stage.kind) {
      case MLPK_STAGE_ADDED: mlpk_find_added(p, at, next); break;
      case MLPK_STAGE_MAP: mlpk_map_characters(p, at, next); break;
      case MLPK_STAGE_ORDER: mlpk_order_marks(p, at, next); break;
      case MLPK_STAGE_COMPOSE: mlpk_compose(p, at, next); break;
      case MLPK_STAGE_CLUSTERS: mlpk_replace_clusters(p, at, next); break;
      case MLPK_STAGE_REPLACE: mlpk_replace_matches(p, at, next); break;
      case MLPK_STAGE_STRIP: mlpk_strip_spaces(p, at, next); break;
      case MLPK_STAGE_PREPEND: mlpk_prepend(p, at, next); break;
      default: mlpk_split(p, at, next);
    }
  }
}

/* A text as the stages see it. */
typedef struct mlpk_source {
  const uint8_t* at;
  const uint8_t* end;
  const uint8_t* typed; /* null unless it is a chat's: see mlpk_pass */
  const uint8_t* typed_end;
  int continues; /* whether text has come before it */
} mlpk_source;

/* Runs a list of stages between two buffers of `room` bytes, and moves `text` to the result. Gives whether
   that has fitted, and been found in linear time. */
static inline int mlpk_run_stages(const uint32_t* t, uint32_t list, mlpk_source* text, uint8_t* buffers,
                                  size_t room) {
  for (uint32_t i = 0; 4 * i < t[list]; ++i) {
    const uint32_t* words = t + list + 1 + 4 * i;
    uint8_t* const to = buffers + i % 2 * room;
    mlpk_pass p = {t,
                   {words[0], words[1], words[2], words[3]},
                   {to, to + room, 0},
                   text->at,
                   64 * (int64_t)(text->end - text->at) + 65536,
                   text->typed != NULL,
                   i == 0 ? text->typed : text->at,
                   i == 0 ? text->typed_end : text->end};
    if (i == 0 && text->continues) {
      mlpk_write_byte(&p.out, MLPK_CUT);
      p.start = NULL;
    }
    mlpk_run_stage(&p, text->at, text->end);
    if (p.out.is_full || p.patience <= 0) return 0;
    text->at = to;
    text->end = p.out.at;
  }
  return 1;
}

#endif
