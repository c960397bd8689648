#include "formats/base/processors.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <fstream>
#include <future>
#include <thread>
#include <vector>

namespace mlpk {
namespace {

// In processors, rounded up; 0 where there is none. A container sees its own control group as the root.
int64_t quota() {
  int64_t allowed = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> allowed;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return allowed > 0 && period > 0 ? (allowed - 1) / period + 1 : 0;
}

}  // namespace

int usable_processors() {
  cpu_set_t set;
  const int64_t count = sched_getaffinity(0, sizeof set, &set) == 0
                            ? int64_t{CPU_COUNT(&set)}
                            : int64_t{std::max(std::thread::hardware_concurrency(), 1U)};
  const int64_t limit = quota();
  return static_cast<int>(limit > 0 ? std::min(count, limit) : count);
}

void in_parallel(size_t count, int jobs, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(jobs, count))
    helpers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace mlpk
