#include "runtime/serve/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <thread>

namespace mlpk::serve {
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

int64_t usable_processors() {
  cpu_set_t set;
  const int64_t count = sched_getaffinity(0, sizeof set, &set) == 0
                            ? int64_t{CPU_COUNT(&set)}
                            : int64_t{std::max(std::thread::hardware_concurrency(), 1U)};
  const int64_t limit = quota();
  return limit > 0 ? std::min(count, limit) : count;
}

int64_t resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace mlpk::serve
