/* Transcription: prints what is said in the standard input, which has mono floats at 16 kHz.

     mlpack build whisper-tiny --name whisper && tar xf whisper.mlpk
     cc transcribe.c -Iinclude -Ltargets/x86-64 -lwhisper -o transcribe
     ffmpeg -i talk.mp3 -ac 1 -ar 16000 -f f32le - | ./transcribe */
#include <stdio.h>

#include "whisper.h"

static _Alignas(WHISPER_WORKSPACE_ALIGNMENT) unsigned char workspace[WHISPER_WORKSPACE_BYTES];
static float samples[16000 * 3600];
static uint8_t text[WHISPER_TRANSCRIBE_OUT_TEXT_COUNT];

int main(void) {
  const int64_t count = (int64_t)fread(samples, sizeof *samples, sizeof samples / sizeof *samples, stdin);
  if (getchar() != EOF) {
    fputs("this program has room for an hour\n", stderr);
    return 1;
  }
  whisper_instance model;
  int64_t size = 0;
  int status = whisper_init(&model, workspace, sizeof workspace, NULL);
  /* With NULL for the language, the model detects it. */
  if (status == MLPK_OK) status = whisper_transcribe(&model, count, samples, NULL, text, &size);
  if (status != MLPK_OK) {
    fprintf(stderr, "status %d\n", status);
    return 1;
  }
  printf("%.*s\n", (int)size, (const char*)text);
  return 0;
}
