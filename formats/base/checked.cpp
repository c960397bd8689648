#include "formats/base/checked.h"

#include "formats/base/error.h"

namespace mlpk {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size is too large: {} + {} does not fit in 64 bits", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    fail("a size is too large: {} * {} does not fit in 64 bits", a, b);
  return product;
}

}  // namespace mlpk
