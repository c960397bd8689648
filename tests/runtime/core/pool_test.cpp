#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/core/extras/mlpk_pool.h"

namespace {

using namespace std::chrono_literals;
using Pool = std::unique_ptr<mlpk_pool, decltype(&mlpk_pool_destroy)>;

Pool make_pool(uint32_t threads) { return {mlpk_pool_create(threads), mlpk_pool_destroy}; }

template <class Work>
void run(const Pool& pool, int64_t count, Work work) {
  const auto task = [](void* argument, int64_t begin, int64_t end, uint32_t thread) {
    (*static_cast<Work*>(argument))(begin, end, thread);
  };
  mlpk_pool_run(pool.get(), task, &work, count);
}

TEST(Pool, DoesEachItemOnceAndNeverSharesAThreadNumber) {
  for (const uint32_t threads : {1, 2, 3, 7}) {
    const Pool pool = make_pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (int64_t count = 0; count < 300; ++count) {
      std::vector<int> visits(count);
      run(pool, count, [&](int64_t begin, int64_t end, uint32_t thread) {
        EXPECT_FALSE(busy.at(thread).exchange(true));
        EXPECT_LT(begin, end);
        for (int64_t item = begin; item < end; ++item) ++visits.at(item);
        busy.at(thread) = false;
      });
      ASSERT_EQ(visits, std::vector<int>(count, 1)) << threads << " threads";
    }
  }
}

TEST(Pool, CoversCountsBeyond32Bits) {
  constexpr int64_t kCount = (int64_t{1} << 61) + 5;
  std::atomic<int64_t> total = 0;
  run(make_pool(3), kCount, [&](int64_t begin, int64_t end, uint32_t) { total += end - begin; });
  EXPECT_EQ(total, kCount);
}

TEST(Pool, SleepsWhenIdleAndWakesForWork) {
  const Pool pool = make_pool(3);
  std::this_thread::sleep_for(50ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);

  // No item ends until all three have begun, which takes every thread.
  std::atomic<int> begun = 0;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  run(pool, 3, [&](int64_t, int64_t, uint32_t) {
    ++begun;
    while (begun < 3 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
    EXPECT_EQ(begun, 3);
  });
}

TEST(Pool, HasLimits) {
  EXPECT_EQ(make_pool(0), nullptr);
  EXPECT_EQ(make_pool(MLPK_POOL_MAX_THREADS + 1), nullptr);
  int64_t done = 0;
  run(make_pool(0), 5, [&](int64_t begin, int64_t end, uint32_t) { done += end - begin; });
  EXPECT_EQ(done, 5);
}

}  // namespace
