// How many threads are worth starting, and work on them.
#pragma once

#include <cstddef>
#include <functional>

namespace mlpk {

// The processors that this process may run on, or fewer under a container's quota. At least 1.
int usable_processors();

// Begins work(0), work(1), ... in order, on up to `jobs` threads with this one. A failure ends them early,
// and is thrown here.
void in_parallel(size_t count, int jobs, const std::function<void(size_t)>& work);

}  // namespace mlpk
