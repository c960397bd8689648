// What this process has used.
#pragma once

#include <cstdint>

namespace mlpk::serve {

int64_t resident_bytes();
double processor_seconds();

}  // namespace mlpk::serve
