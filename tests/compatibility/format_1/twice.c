#include <stdint.h>

#ifndef FACTOR
#define FACTOR 1.0f
#endif

int twice(int64_t batch, const float* x, float* doubled) {
  for (int64_t i = 0; i < batch * 3; ++i) doubled[i] = FACTOR * x[i];
  return 0;
}
