#include "formats/paging.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "formats/error.h"
#include "formats/spool.h"

namespace mlpk {
namespace {

using Block = std::shared_ptr<std::byte>;

constexpr size_t kLeastInputs = size_t{256} << 20;
constexpr size_t kLargeBlock = size_t{64} << 10;

// Blocks share files of at least this size, since a process may have only so many mappings.
constexpr size_t kSlab = size_t{64} << 20;

// From 4-bit weights to float32, with the copies on the way. A model that wants more gets no more disk.
constexpr size_t kMostGrowth = 32;

// About what the program and LLVM keep resident.
constexpr size_t kOwnCode = size_t{128} << 20;

// In this time one thread touches some tens of megabytes.
constexpr std::chrono::milliseconds kTick(2);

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

// Of every file that the process maps, its own code included.
size_t resident_file_bytes(int statm) {
  std::array<char, 160> text{};
  size_t pages = 0;
  if (pread(statm, text.data(), text.size() - 1, 0) <= 0 ||
      std::sscanf(text.data(), "%*u %*u %zu", &pages) != 1)
    return 0;
  return pages * page_size();
}

}  // namespace

class Pages : public std::enable_shared_from_this<Pages> {
 public:
  explicit Pages(std::string output_path) : output_path_(std::move(output_path)) {}

  Block add_input(const Block& mapping, size_t size) {
    const std::scoped_lock lock(mutex_);
    input_bytes_ += size;
    if (input_bytes_ >= kLeastInputs && !trimmer_.joinable()) start_trimming();
    return counted(watched(mapping, size), size, input_bytes_);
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

  void stop() {
    stopped_ = true;
    if (trimmer_.joinable()) trimmer_.join();
    const std::scoped_lock lock(mutex_);
    slab_.reset();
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

  Block watched(const Block& mapping, size_t size) {
    mappings_[mapping.get()] = size;
    return ending_with(mapping, [this, start = mapping.get()] {
      const std::scoped_lock lock(mutex_);
      mappings_.erase(start);
    });
  }

  Block from_file(size_t size) {
    size += -size % page_size();
    if (size > slab_left_) {
      const size_t slab_size = std::max(size, kSlab);
      const Block slab = map_new_file(output_path_, slab_size);
      if (!slab) return nullptr;
      if (size >= kSlab) return watched(slab, size);
      slab_ = watched(slab, slab_size);
      slab_left_ = slab_size;
    }
    std::byte* start = slab_.get() + kSlab - slab_left_;
    slab_left_ -= size;
    return ending_with({slab_, start}, [start, size] { madvise(start, size, MADV_REMOVE); });
  }

  void start_trimming() {
    try {
      trimmer_ = std::thread([this] { trim(); });
    } catch (const std::system_error&) {
      return;  // the system still takes the pages when it needs them
    }
  }

  void trim() {
    const int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (statm < 0) return;
    for (; !stopped_; std::this_thread::sleep_for(kTick)) {
      if (resident_file_bytes(statm) < kOwnCode + input_bytes_ / 8) continue;
      const std::scoped_lock lock(mutex_);
      for (const auto& [start, size] : mappings_) madvise(start, size, MADV_DONTNEED);
    }
    close(statm);
  }

  const std::string output_path_;
  std::recursive_mutex mutex_;  // replacing a slab may free it
  std::map<std::byte*, size_t> mappings_;
  std::atomic<size_t> input_bytes_ = 0;
  std::atomic<size_t> heap_bytes_ = 0;
  std::atomic<size_t> file_bytes_ = 0;
  Block slab_;
  size_t slab_left_ = 0;
  std::atomic<bool> stopped_ = false;
  std::thread trimmer_;
};

namespace {

// The Pager's, which is made and destroyed while no other thread allocates.
Pages* current = nullptr;

}  // namespace

Pager::Pager(const std::string& output_path) : pages_(std::make_shared<Pages>(output_path)) {
  MLPK_ASSERT(current == nullptr);
  current = pages_.get();
}

Pager::~Pager() {
  current = nullptr;
  pages_->stop();
}

std::shared_ptr<std::byte> allocate_zeros(size_t size) {
  return size >= kLargeBlock && current != nullptr ? current->allocate(size) : from_heap(size);
}

std::shared_ptr<std::byte> map_for_reading(int descriptor, size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  const Block mapping(static_cast<std::byte*>(memory), [size](std::byte* start) { munmap(start, size); });
  return current != nullptr ? current->add_input(mapping, size) : mapping;
}

}  // namespace mlpk
