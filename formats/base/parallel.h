// Work that is shared among threads.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace mlpk {

// Calls `work` with each of `indices`, in that order, from up to `jobs` threads. A failure stops the rest.
void run_in_parallel(const std::vector<size_t>& indices, int jobs, const std::function<void(size_t)>& work);

}  // namespace mlpk
