#include "formats/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>

namespace mlpk {

void run_in_parallel(const std::vector<size_t>& indices, int jobs, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    try {
      for (size_t i = next++; i < indices.size(); i = next++) work(indices[i]);
    } catch (...) {
      next = indices.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(jobs, indices.size()); ++i) {
    helpers.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace mlpk
