#include "runtime/loader/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "runtime/loader/failure.h"

namespace mlpk::loader {

Pages::Pages(size_t size, std::string_view purpose) {
  // Kernels stride through large tensors, and huge pages spare them most TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool huge = size >= kHugePage / 2 && size < SIZE_MAX / 2;
  const size_t used = huge ? (size + kHugePage - 1) / kHugePage * kHugePage : std::max<size_t>(size, 1);
  mapped_ = huge ? used + kHugePage : used;
  mapping_ =
      mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED)
    refuse(MLPK_ERROR_MEMORY, "cannot get {} bytes of memory for {}", size, purpose);
  data_ = mapping_;
  if (huge) {
    size_t room = mapped_;
    std::align(kHugePage, used, data_, room);
    madvise(data_, used, MADV_HUGEPAGE);
  }
}

Pages::~Pages() { munmap(mapping_, mapped_); }

}  // namespace mlpk::loader
