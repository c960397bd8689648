#include <gmock/gmock.h>

#include <limits>

#include "formats/tensor/compare.h"

namespace mlpk {
namespace {

TEST(Compare, ToleranceIsAShareOfTheLargestValue) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto differs = [](DType dtype, const std::vector<double>& actual,
                          const std::vector<double>& expected) {
    return find_difference(Tensor::from_doubles(dtype, {2}, actual),
                           Tensor::from_doubles(dtype, {2}, expected), {.share = 0.01})
        .has_value();
  };
  EXPECT_FALSE(differs(DType::F32, {100, 0.9}, {100, 0}));
  EXPECT_TRUE(differs(DType::F32, {100, 1.1}, {100, 0}));
  EXPECT_FALSE(differs(DType::F32, {kNan, kInfinity}, {kNan, kInfinity}));
  EXPECT_TRUE(differs(DType::F32, {kNan, 1}, {1, 1}));
  EXPECT_TRUE(differs(DType::F32, {kInfinity, 2}, {kInfinity, 1}));
  EXPECT_FALSE(differs(DType::U8, {200, 1}, {200, 0}));
  EXPECT_TRUE(differs(DType::I64, {200, 1}, {200, 0}));
}

TEST(Compare, AFewHugeValuesDoNotWidenTheTolerance) {
  const auto scale = [](const std::vector<double>& values) {
    return scale_of(Tensor::from_doubles(DType::F32, {std::ssize(values)}, values));
  };
  EXPECT_EQ(scale({2, -3, 4, 0}), 4);
  EXPECT_EQ(scale({-1e9, 2, 3, 4}), 4);
  EXPECT_EQ(scale({-1e9, -1e9, -1e9, 2}), 2);
  EXPECT_EQ(scale({-3e38, -1e4, 2, 3, 4}), 4);
  EXPECT_EQ(scale({-1e9, 0, 0}), 1);
  EXPECT_EQ(scale({0.5, 0x1p-30, 0x1p-30}), 0.5);
}

}  // namespace
}  // namespace mlpk
