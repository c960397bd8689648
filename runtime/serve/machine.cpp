#include "runtime/serve/machine.h"

#include <unistd.h>

#include <ctime>
#include <fstream>

namespace mlpk::serve {

int64_t resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace mlpk::serve
