// Ends calls that take too long. A package asks on the calling thread, so each thread has its own deadline.
#pragma once

#include <chrono>

namespace mlpk::serve {

// For the calls that this thread makes from now on.
void set_deadline(std::chrono::steady_clock::time_point deadline);

// An mlpk_should_stop.
int is_past_deadline(void* unused);

}  // namespace mlpk::serve
