#include "formats/base/paging.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "formats/base/error.h"
#include "formats/base/spool.h"

namespace mlpk {
namespace {

using Block = std::shared_ptr<std::byte>;

constexpr size_t kLeastInputs = size_t{256} << 20;
constexpr size_t kLargeBlock = size_t{64} << 10;

// Blocks share files of at least this size, since a process may have only so many mappings.
constexpr size_t kSlab = size_t{64} << 20;

// From 4-bit weights to float32, with the copies on the way. A model that wants more gets no more disk.
constexpr size_t kMostGrowth = 32;

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

Block from_heap(size_t size) {
  auto* memory = static_cast<std::byte*>(std::calloc(std::max<size_t>(size, 1), 1));
  return memory == nullptr ? nullptr : Block(memory, std::free);
}

// Null if the folder cannot be written, or the disk has no room.
Block map_new_file(const std::string& beside, size_t size) {
  try {
    return Spool(beside).reserve(size);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

class Pages : public std::enable_shared_from_this<Pages> {
 public:
  explicit Pages(std::string output_path) : output_path_(std::move(output_path)) {}

  Block add_input(const Block& mapping, size_t size) {
    input_bytes_ += size;
    return counted(mapping, size, input_bytes_);
  }

  Block allocate(size_t size) {
    const std::scoped_lock lock(mutex_);
    const size_t inputs = input_bytes_;
    if (inputs >= kLeastInputs && heap_bytes_ + size > std::max(kLeastHeap, inputs + inputs / 8) &&
        file_bytes_ + size <= kMostGrowth * inputs) {
      if (const Block block = from_file(size)) {
        file_bytes_ += size;
        return counted(block, size, file_bytes_);
      }
    }
    const Block block = from_heap(size);
    if (!block) return nullptr;
    heap_bytes_ += size;
    return counted(block, size, heap_bytes_);
  }

 private:
  // The same block, with something to do before it is freed.
  template <class Action>
  Block ending_with(Block block, Action action) {
    std::byte* start = block.get();
    return {start, [self = shared_from_this(), block = std::move(block), action](std::byte* /*start*/) {
              action();
            }};
  }

  Block counted(const Block& block, size_t size, std::atomic<size_t>& total) {
    return ending_with(block, [size, &total] { total -= size; });
  }

  Block from_file(size_t size) {
    size += -size % page_size();
    if (size > slab_left_) {
      const size_t slab_size = std::max(size, kSlab);
      Block slab = map_new_file(output_path_, slab_size);
      if (!slab || size >= kSlab) return slab;
      slab_ = std::move(slab);
      slab_left_ = slab_size;
    }
    std::byte* start = slab_.get() + kSlab - slab_left_;
    slab_left_ -= size;
    return ending_with({slab_, start}, [start, size] { madvise(start, size, MADV_REMOVE); });
  }

  const std::string output_path_;
  std::mutex mutex_;
  std::atomic<size_t> input_bytes_ = 0;
  std::atomic<size_t> heap_bytes_ = 0;
  std::atomic<size_t> file_bytes_ = 0;
  Block slab_;
  size_t slab_left_ = 0;
};

namespace {

// The Pager's, which is made and destroyed while no other thread allocates.
Pages* current = nullptr;

}  // namespace

Pager::Pager(const std::string& output_path) : pages_(std::make_shared<Pages>(output_path)) {
  MLPK_ASSERT(current == nullptr);
  current = pages_.get();
}

Pager::~Pager() { current = nullptr; }

std::shared_ptr<std::byte> allocate_zeros(size_t size) {
  return size >= kLargeBlock && current != nullptr ? current->allocate(size) : from_heap(size);
}

void discard_pages(std::span<const std::byte> bytes) {
  const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % page_size();
  if (skipped < bytes.size())
    madvise(const_cast<std::byte*>(bytes.data()) + skipped, bytes.size() - skipped, MADV_DONTNEED);
}

std::shared_ptr<std::byte> map_for_reading(int descriptor, size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  const Block mapping(static_cast<std::byte*>(memory), [size](std::byte* start) { munmap(start, size); });
  return current != nullptr ? current->add_input(mapping, size) : mapping;
}

}  // namespace mlpk
