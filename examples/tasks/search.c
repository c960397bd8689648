/* Semantic search: prints the line of the standard input whose meaning is nearest to a query.

     mlpack build all-MiniLM-L6-v2 --name minilm && tar xf minilm.mlpk
     cc search.c -Iinclude -Ltargets/x86-64 -lminilm -o search
     ./search "a late boat" < notes.txt */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "minilm.h"

enum { WIDTH = MINILM_EMBED_OUT_EMBEDDING_COUNT };
static _Alignas(MINILM_WORKSPACE_ALIGNMENT) unsigned char workspace[MINILM_WORKSPACE_BYTES];
static minilm_instance model;

static void embed(const char* text, float* vector) {
  const int status = minilm_embed(&model, (int64_t)strlen(text), (const uint8_t*)text, vector);
  if (status == MLPK_OK) return;
  fprintf(stderr, "status %d for: %s\n", status, text);
  exit(1);
}

int main(int argc, char** argv) {
  static char line[1 << 16];
  static char best[sizeof line];
  float query[WIDTH];
  float vector[WIDTH];
  float nearest = -1;
  if (argc != 2 || minilm_init(&model, workspace, sizeof workspace, NULL) != MLPK_OK) return 2;
  embed(argv[1], query);
  while (fgets(line, sizeof line, stdin)) {
    float cosine = 0; /* an embedding has the length 1 */
    line[strcspn(line, "\r\n")] = '\0';
    embed(line, vector);
    for (int i = 0; i < WIDTH; ++i) cosine += query[i] * vector[i];
    if (cosine <= nearest) continue;
    nearest = cosine;
    memcpy(best, line, strlen(line) + 1);
  }
  printf("%.2f %s\n", nearest, best);
  return 0;
}
