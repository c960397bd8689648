#include "formats/base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "formats/base/error.h"
#include "formats/base/paging.h"
#include "formats/base/text.h"

namespace mlpk {

Bytes::Bytes(std::string text) : size_(text.size()) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  data_ = {owner, reinterpret_cast<const std::byte*>(owner->data())};
}

Bytes Bytes::borrow(const void* data, size_t size) {
  return {{std::shared_ptr<void>(), static_cast<const std::byte*>(data)}, size};
}

Bytes Bytes::zeros(size_t size) {
  void* memory = std::calloc(std::max<size_t>(size, 1), 1);
  if (memory == nullptr) throw std::bad_alloc();
  return {std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), std::free), size};
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  MLPK_ASSERT(offset <= size_ && size <= size_ - offset);
  return {{data_, data() + offset}, size};
}

size_t total_size(const Chunks& chunks) {
  size_t size = 0;
  for (const Bytes& chunk : chunks) size += chunk.size();
  return size;
}

Bytes join(const Chunks& chunks) {
  if (chunks.size() == 1) return chunks[0];
  std::string text;
  text.reserve(total_size(chunks));
  for (const Bytes& chunk : chunks) text += chunk.text();
  return Bytes(std::move(text));
}

Bytes read_all(int descriptor, const std::string& what, size_t enough) {
  std::string text;
  std::array<char, 65536> buffer{};
  while (true) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), count);
    if (count == 0 || text.size() >= enough) return Bytes(std::move(text));
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", what, std::strerror(errno));
  }
}

void write_all(int descriptor, std::span<const std::byte> bytes, const std::string& what) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes = bytes.subspan(count);
    } else if (errno == EAGAIN) {  // another program has made a shared pipe or terminal non-blocking
      pollfd room = {.fd = descriptor, .events = POLLOUT, .revents = 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail("cannot write {}: {}", what, std::strerror(errno));
    }
  }
}

namespace {

// `load` is given a regular file that is not empty.
Bytes open_file(const std::string& path,
                Bytes (*load)(int descriptor, size_t size, const std::string& path)) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open {}: {}", path, std::strerror(errno));
  const std::unique_ptr<int, void (*)(const int*)> closer(&descriptor, [](const int* open) { close(*open); });

  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail("cannot read {}: {}", path, std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail("{} is a folder, but a file is expected", path);
  // Such as /dev/zero, which has no end. /dev/null is an empty file.
  if (char first = 0; S_ISCHR(status.st_mode) && isatty(descriptor) == 0 && read(descriptor, &first, 1) != 0)
    fail("{} is a device, but a file is expected", path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_all(descriptor, path);

  return load(descriptor, static_cast<size_t>(status.st_size), path);
}

Bytes in_place(int descriptor, size_t size, const std::string& path) {
  std::shared_ptr<std::byte> memory = map_for_reading(descriptor, size);
  if (!memory) fail("cannot map {}: {}", path, std::strerror(errno));
  return {std::move(memory), size};
}

Bytes copied(int descriptor, size_t size, const std::string& path) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(pages),
                                          [size](void* all) { munmap(all, size); });
  madvise(pages, size, MADV_HUGEPAGE);
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(descriptor, memory.get() + done, size - done);
    if (count == 0) break;  // it has been cut short, which its reader will find
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", path, std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  mprotect(pages, size, PROT_READ);
  return {memory, done};
}

}  // namespace

Bytes map_file(const std::string& path) { return open_file(path, in_place); }

Bytes read_file(const std::string& path) { return open_file(path, copied); }

std::string path_stem(std::string_view path) { return std::filesystem::path(path).stem(); }

std::string path_extension(std::string_view path) {
  return lower_case(std::filesystem::path(path).extension().native());
}

bool stays_inside(std::string_view relative) {
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; };
  const auto is_no_name = [](std::string_view part) { return part.empty() || part == "." || part == ".."; };
  return std::ranges::none_of(relative, is_forbidden) &&
         std::ranges::none_of(split(relative, "/"), is_no_name);
}

}  // namespace mlpk
