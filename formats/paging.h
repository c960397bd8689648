// Keeps a build's memory near the size of its model, however often the weights are copied.
//
// On their way into a package weights are cast, transposed and packed, and the interpreter reads them too.
// Each step holds its source and its result, and one tensor may be the whole model. So while a Pager exists:
//
//   - The heap takes about as many bytes of large blocks as the mapped files have, or kLeastHeap. Further
//     blocks lie in unnamed files beside the output, which the system can write out when memory is short.
//   - A thread hands the pages of all those files back to the system's cache whenever they add up to an
//     eighth of that size. A page that is read again comes back by itself.
//
// Neither happens for files of under 256 MiB in all.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace mlpk {

inline constexpr size_t kLeastHeap = size_t{2} << 30;

class Pages;

// At most one exists at a time. What was allocated or mapped under it may outlive it.
class Pager {
 public:
  explicit Pager(const std::string& output_path);
  ~Pager();
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;

 private:
  std::shared_ptr<Pages> pages_;
};

// Zeros, aligned for any element. Null if there is no room.
std::shared_ptr<std::byte> allocate_zeros(size_t size);

// The start of an open file, read-only. Null, with errno set, if it cannot be mapped.
std::shared_ptr<std::byte> map_for_reading(int descriptor, size_t size);

}  // namespace mlpk
