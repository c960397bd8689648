/* program PACKAGE ... uses what the second release added to the typed API and the loader. mlpack.yaml says
   what each function computes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mlpk/loader.h"
#include "small.h"

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define TEXT(literal) (int64_t)sizeof(literal) - 1, (const uint8_t*)(literal)
#define IS(bytes, size, literal) ((size) == sizeof(literal) - 1 && !memcmp(bytes, literal, (size_t)(size)))

static _Alignas(SMALL_WORKSPACE_ALIGNMENT) char workspace[SMALL_WORKSPACE_BYTES];
static small_instance small;
static int stopping;

static int should_stop(void* flag) { return *(int*)flag; }

static void text(void) {
  static uint8_t reply[SMALL_GENERATE_OUT_REPLY_COUNT], piece[SMALL_GENERATE_NEXT_OUT_PIECE_COUNT];
  const int64_t two = 2;
  int64_t size = 0, ids[SMALL_TOKENIZE_OUT_IDS_COUNT];
  float vector[SMALL_EMBED_OUT_EMBEDDING_COUNT];
  CHECK(!small_generate(&small, TEXT("cab"), &two, NULL, NULL, NULL, NULL, reply, &size));
  CHECK(IS(reply, size, "bc"));
  small_reset(&small);
  CHECK(!small_generate_start(&small, TEXT("cab"), NULL, NULL, NULL, NULL, NULL));
  CHECK(!small_generate_next(&small, piece, &size) && IS(piece, size, "b"));
  CHECK(!small_tokenize(&small, TEXT("fab"), ids, &size) && size == 3 && ids[0] == 5);
  CHECK(!small_embed(&small, TEXT("ccc"), vector) && vector[2] > 0.999f && vector[0] == 0);
  CHECK(small_embed(&small, TEXT("\xff"), vector) == MLPK_ERROR_TEXT);
  CHECK(small_embed(&small, TEXT("aaaaaaaaa"), vector) == MLPK_ERROR_CONTEXT);
}

static void pictures_and_sound(void) {
  static const char* const labels[] = SMALL_CLASSIFY_OUT_PROBABILITIES_LABELS;
  static uint8_t heard[SMALL_TRANSCRIBE_OUT_TEXT_COUNT];
  const uint8_t blue[] = {0, 0, 255, 0, 0, 255};
  float samples[32], y[4];
  int64_t size = 0;
  for (int i = 0; i < 32; ++i) samples[i] = i < 16 ? 1 : -1;
  CHECK(!small_classify(&small, 1, 2, blue, y) && y[2] > 0.5f && !strcmp(labels[2], "blue"));
  CHECK(!small_transcribe(&small, 32, samples, heard, &size) && IS(heard, size, "UD"));
  CHECK(!small_echo(&small, 3, samples, y) && !small_echo(&small, 2, samples + 15, y));
  CHECK(y[0] == 1.5f && y[1] == -0.5f && SMALL_ECHO_OUT_Y_DELAY == 0);
}

static void strings_and_sizes(void) {
  static uint8_t bytes[SMALL_GREET_OUT_RESULT_BYTES_COUNT];
  const int64_t names[] = {MLPK_SPAN(0, 2), MLPK_SPAN(2, 3)}, three = 3, nine = 9;
  int64_t y[SMALL_COUNT_OUT_Y_COUNT], size = 0, other_size = 0;
  CHECK(!small_greet(&small, 2, 5, names, (const uint8_t*)"AlAda", y, bytes, &size, &other_size));
  CHECK(IS(bytes + MLPK_SPAN_OFFSET(y[1]), MLPK_SPAN_LENGTH(y[1]), "Hi, Ada"));
  CHECK(!small_count(&small, &three, y, &size) && size == 3 && y[2] == 2);
  CHECK(small_count(&small, &nine, y, &size) == MLPK_ERROR_BOUND);
}

int main(int argc, char** argv) {
  const float x[4] = {0};
  float first[4], again[4];
  mlpk_misfit misfit = {0};
  const mlpk_options options = {
      .seed = 1, .should_stop = should_stop, .should_stop_argument = &stopping, .misfit = &misfit};
  CHECK(argc > 1 && !small_init(&small, workspace, sizeof workspace, &options));
  CHECK(!small_noise(&small, x, first));
  text();
  pictures_and_sound();
  strings_and_sizes();
  CHECK(misfit.first == 9 && misfit.second == 8);
  small_reset(&small);
  CHECK(!small_noise(&small, x, again) && first[0] == again[0] && first[0] != first[1]);
  stopping = 1;
  CHECK(small_noise(&small, x, again) == MLPK_ERROR_STOPPED);

  mlpk_package* package = NULL;
  size_t size = 0;
  CHECK(!mlpk_open(argv[1], NULL, &package) && mlpk_package_bytes(package, &size) && size > 0);
  mlpk_close(package);
  puts("ok");
  return 0;
}
