// Keeps the memory that a build cannot do without near the size of its model, however often the weights are
// copied.
//
// On their way into a package weights are cast, transposed and packed, and the interpreter reads them too.
// Each step holds its source and its result, and one tensor may be the whole model. So while a Pager exists,
// the heap takes about as many bytes of large blocks as the mapped files have, or kLeastHeap. Further blocks
// lie in unnamed files beside the output. The system takes their pages back when memory is short, as it does
// those of the mapped files.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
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

// For bytes that will not be read again: gives up the whole pages that start among them, and so the bytes up
// to a page after them.
void discard_pages(std::span<const std::byte> bytes);

// The start of an open file, read-only. Null, with errno set, if it cannot be mapped.
std::shared_ptr<std::byte> map_for_reading(int descriptor, size_t size);

}  // namespace mlpk
