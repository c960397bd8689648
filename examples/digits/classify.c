/* Classifies one image with the packaged model. After unpacking digits.mlpk:

     cc classify.c -Iinclude -Ltargets/x86-64 -ldigits */
#include <stdio.h>

#include "digits.h"

/* A handwritten 7, as in sample.npy: 8 by 8 pixels from 0 to 16. */
/* clang-format off */
static const float image[DIGITS_PREDICT_IN_IMAGE_COUNT] = {
    0, 0,  2, 13, 16,  9, 0, 0,
    0, 0, 12, 12,  7, 16, 3, 0,
    0, 1, 14,  3,  0, 16, 4, 0,
    0, 0,  0,  4, 10, 16, 6, 0,
    0, 0,  0, 13, 16, 16, 9, 0,
    0, 0,  0,  5, 13,  1, 0, 0,
    0, 0,  0, 11,  9,  0, 0, 0,
    0, 0,  1, 16,  4,  0, 0, 0,
};
/* clang-format on */

static _Alignas(DIGITS_WORKSPACE_ALIGNMENT) unsigned char workspace[DIGITS_WORKSPACE_BYTES];

int main(void) {
  digits_instance instance;
  float scores[DIGITS_PREDICT_OUT_SCORES_COUNT];

  int status = digits_init(&instance, workspace, sizeof workspace, NULL);
  if (status == MLPK_OK) status = digits_predict(&instance, image, scores);
  if (status != MLPK_OK) {
    fprintf(stderr, "the model failed with status %d\n", status);
    return 1;
  }

  int best = 0;
  for (int digit = 1; digit < DIGITS_PREDICT_OUT_SCORES_COUNT; ++digit) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("digit %d, with probability %.3f\n", best, scores[best]);
  return 0;
}
