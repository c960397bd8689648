#include "tests/packager/stages.h"

namespace mlpk {
namespace {

TEST_F(Stages, WinogradIsLeftOutForSize) {
  b.output("y", average(conv(conv(b.input("x", {F32, {1, 3, 28, 28}}), 64), 64, 3)));
  EXPECT_THAT(kernels()[1], StartsWith("winograd"));
  const int64_t fast_bytes = code.weights.size;
  EXPECT_THAT(kernels({.optimize_size = true})[1], StartsWith("conv"));
  EXPECT_LT(3 * code.weights.size, fast_bytes);
}

}  // namespace
}  // namespace mlpk
