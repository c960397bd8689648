// What Linux lets this process use, and what it has used.
#pragma once

#include <cstdint>

namespace mlpk::serve {

// The processors that it may run on, or fewer under a container's quota. At least 1.
int64_t usable_processors();

int64_t resident_bytes();
double processor_seconds();

}  // namespace mlpk::serve
