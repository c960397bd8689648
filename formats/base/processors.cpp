#include "formats/base/processors.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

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

}  // namespace mlpk
