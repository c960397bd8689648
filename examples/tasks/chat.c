/* A chat: answers each line of the standard input, and prints the reply as it comes.

     mlpack build SmolLM2-135M-Instruct --name smol && tar xf smol.mlpk
     cc chat.c -Iinclude -Ltargets/x86-64 -lsmol -o chat */
#include <stdio.h>
#include <string.h>

#include "smol.h"

static _Alignas(SMOL_WORKSPACE_ALIGNMENT) unsigned char workspace[SMOL_WORKSPACE_BYTES];

int main(void) {
  static char line[1 << 16];
  const int64_t max_tokens = 200;
  smol_instance model; /* it keeps the conversation */
  int status = smol_init(&model, workspace, sizeof workspace, NULL);
  while (status == MLPK_OK && fgets(line, sizeof line, stdin)) {
    /* NULL is the default: of the temperature, top_p, the seed and the role. */
    status = smol_generate_start(&model, (int64_t)strcspn(line, "\r\n"), (const uint8_t*)line, &max_tokens,
                                 NULL, NULL, NULL, NULL);
    uint8_t piece[SMOL_GENERATE_NEXT_OUT_PIECE_COUNT];
    int64_t size = 0;
    while (status == MLPK_OK && (status = smol_generate_next(&model, piece, &size)) == MLPK_OK && size > 0) {
      fwrite(piece, 1, (size_t)size, stdout);
      fflush(stdout);
    }
    putchar('\n');
  }
  if (status == MLPK_OK) return 0;
  fprintf(stderr, status == MLPK_ERROR_CONTEXT ? "the context is full: status %d\n" : "status %d\n", status);
  return 1;
}
