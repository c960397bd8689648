#include <gmock/gmock.h>

#include "formats/package/test_vector.h"

namespace mlpk {
namespace {

using testing::ElementsAre;

// Packages hold only the seed, so these values can never change. From seed 0, SplitMix64's published first
// outputs are 0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4 and 0x06c45d188009454f.
TEST(TestVector, SeededValuesAreFixed) {
  EXPECT_THAT(seeded_tensor(DType::U16, {.shape = {3}, .high = 65535}).to_ints(),
              ElementsAre(0xe220, 0x6e78, 0x06c4));
  EXPECT_EQ(seeded_tensor(DType::F64, {.shape = {}, .high = 1}).as_double(0),
            static_cast<double>(0xe220a8397b1dcdaf >> 11) * 0x1p-53);
}

}  // namespace
}  // namespace mlpk
