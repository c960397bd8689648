/* Gives a picture a mean of 0 and a spread of about 1, whatever its brightness and contrast. */
#include <math.h>
#include <stdint.h>

enum { PIXELS = 64 };

int standardise(const uint8_t* pixels, float* image) {
  float mean = 0;
  float variance = 0;
  for (int i = 0; i < PIXELS; ++i) mean += (float)pixels[i] / PIXELS;
  for (int i = 0; i < PIXELS; ++i) {
    image[i] = (float)pixels[i] - mean;
    variance += image[i] * image[i] / PIXELS;
  }
  const float spread = sqrtf(variance + 1);
  for (int i = 0; i < PIXELS; ++i) image[i] /= spread;
  return 0;
}
