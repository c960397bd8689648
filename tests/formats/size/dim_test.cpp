#include "formats/size/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/base/error.h"

namespace mlpk::ir {
namespace {

const std::vector<Symbol> kSymbols = {{0, "a", 0, 6}, {1, "b", 1, 5}, {2, "c", -2, 3}};

std::vector<std::vector<int64_t>> all_points() {
  std::vector<std::vector<int64_t>> points;
  for (int64_t a = 0; a <= 6; ++a) {
    for (int64_t b = 1; b <= 5; ++b) {
      for (int64_t c = -2; c <= 3; ++c) points.push_back({a, b, c});
    }
  }
  return points;
}

const std::vector<std::vector<int64_t>> kPoints = all_points();

// A Dim, and its value at each point by plain arithmetic.
struct Formula {
  Dim dim;
  std::vector<int64_t> values;
};

int64_t floored(int64_t a, int64_t b) {
  return b == 0 ? 0 : std::lround(std::floor(static_cast<double>(a) / b));
}

Formula combined(Dim dim, const Formula& x, const Formula& y, int64_t (*function)(int64_t, int64_t)) {
  Formula result{std::move(dim)};
  for (size_t i = 0; i < kPoints.size(); ++i) result.values.push_back(function(x.values[i], y.values[i]));
  return result;
}

Formula random_formula(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 5 == 0) {
    const size_t symbol = random() % 5;
    const int64_t constant = static_cast<int64_t>(random() % 10) - 3;
    Formula leaf{symbol < kSymbols.size() ? Dim(kSymbols[symbol]) : Dim(constant)};
    for (const auto& point : kPoints)
      leaf.values.push_back(symbol < kSymbols.size() ? point[symbol] : constant);
    return leaf;
  }
  const Formula x = random_formula(random, depth - 1);
  const Formula y = random_formula(random, depth - 1);
  const int64_t least = std::ranges::min(y.values);
  using I = int64_t;
  switch (random() % (least > 0 ? 10 : least == 0 ? 8 : 5)) {
    case 0: return combined(x.dim + y.dim, x, y, [](I a, I b) { return a + b; });
    case 1: return combined(x.dim - y.dim, x, y, [](I a, I b) { return a - b; });
    case 2: return combined(x.dim * y.dim, x, y, [](I a, I b) { return a * b; });
    case 3: return combined(min(x.dim, y.dim), x, y, [](I a, I b) { return std::min(a, b); });
    case 4: return combined(max(x.dim, y.dim), x, y, [](I a, I b) { return std::max(a, b); });
    case 8: return combined(ceil_div(x.dim, y.dim), x, y, [](I a, I b) { return -floored(-a, b); });
    case 9: return combined(floor_mod(x.dim, y.dim), x, y, [](I a, I b) { return a - floored(a, b) * b; });
    default: return combined(floor_div(x.dim, y.dim), x, y, floored);
  }
}

TEST(Dim, AlgebraBoundsAndProofsAgreeWithBruteForce) {
  std::mt19937 random(1);
  int proofs = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    const Formula x = random_formula(random, 3);
    const Formula y = random_formula(random, 2);
    SCOPED_TRACE(to_string(x.dim) + " and " + to_string(y.dim));
    for (size_t i = trial % 7; i < kPoints.size(); i += 7) ASSERT_EQ(x.dim.evaluate(kPoints[i]), x.values[i]);
    ASSERT_LE(x.dim.lower(), std::ranges::min(x.values));
    ASSERT_GE(x.dim.upper(), std::ranges::max(x.values));
    ASSERT_EQ(compare(x.dim, y.dim), -compare(y.dim, x.dim));

    // The closest claim that is false must never be proved.
    const int64_t gap =
        std::ranges::min(combined(0, x, y, [](int64_t a, int64_t b) { return b - a; }).values);
    ASSERT_FALSE(known_le(x.dim + gap + 1, y.dim));
    proofs += known_le(x.dim + gap, y.dim) ? 1 : 0;
    if (y.dim != 0) {
      ASSERT_EQ(exact_div(x.dim * y.dim, y.dim), x.dim);
    }
  }
  EXPECT_GT(proofs, 750);
}

TEST(Dim, EqualPolynomialsHaveOneForm) {
  const Dim a(kSymbols[0]);
  const Dim b(kSymbols[1]);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(floor_div(4 * a + 6, 2), 2 * a + 3);
  EXPECT_EQ(floor_div(floor_div(a, 2), 3), floor_div(a, 6));
  EXPECT_EQ(floor_div(a * b, b), a);
  EXPECT_EQ(min(a, b), min(b, a));
  EXPECT_EQ(max(a + b, a), a + b);
  EXPECT_EQ(exact_div(a + 1, 2), std::nullopt);
}

TEST(Dim, OverflowIsAnError) { EXPECT_THROW(Dim(kSymbols[0]) * INT64_MAX * 2, Error); }

}  // namespace
}  // namespace mlpk::ir
