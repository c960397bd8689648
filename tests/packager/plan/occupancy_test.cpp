#include "packager/plan/occupancy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace mlpk::plan {
namespace {

struct Rectangle {
  int first = 0;
  int last = 0;
  int64_t bytes = 0;
  int64_t position = 0;
};

bool collide(const Rectangle& a, const Rectangle& b) {
  return a.first <= b.last && b.first <= a.last && a.position < b.position + b.bytes &&
         b.position < a.position + a.bytes;
}

bool is_free(const Rectangle& one, const std::vector<Rectangle>& placed) {
  return std::ranges::none_of(placed, [&](const Rectangle& other) { return collide(one, other); });
}

TEST(Occupancy, FindsThePlaceThatTryingEveryByteFinds) {
  std::mt19937 random(1);
  for (int steps = 1; steps < 70; ++steps) {
    Occupancy occupancy(steps);
    std::vector<Rectangle> placed;
    for (int i = 0; i < 50; ++i) {
      Rectangle one{.first = static_cast<int>(random() % steps), .bytes = 9 - i / 6};
      one.last = one.first + static_cast<int>(random() % (steps - one.first) / (1 + random() % 8));
      while (!is_free(one, placed)) ++one.position;
      ASSERT_EQ(occupancy.take(one.first, one.last, one.bytes), one.position) << steps << " steps, " << i;
      placed.push_back(one);
    }
  }
}

TEST(Occupancy, APileInManyPiecesStaysDenseAndAChainOnTopOfItTakesTwoPlaces) {
  constexpr int kAlive = 2000;
  std::mt19937 random(1);
  Occupancy occupancy(3 * kAlive);
  std::vector<Rectangle> placed;
  const auto take = [&](Rectangle one) {
    one.position = occupancy.take(one.first, one.last, one.bytes);
    EXPECT_TRUE(is_free(one, placed));
    placed.push_back(one);
    return one.position + one.bytes;
  };
  for (int i = 0; i < kAlive; ++i) {
    const int last = 2 * kAlive + static_cast<int>(random() % kAlive);
    EXPECT_EQ(take({static_cast<int>(random() % kAlive), last, 8}), 8 * (i + 1));
  }
  for (int step = kAlive; step < kAlive + 200; ++step)
    EXPECT_LE(take({step, step + 1, 4}), 8 * kAlive + 2 * 4);
}

}  // namespace
}  // namespace mlpk::plan
