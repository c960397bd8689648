#include "formats/base/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "formats/base/error.h"
#include "formats/base/paths.h"

namespace mlpk {
namespace {

constexpr size_t kPiece = size_t{16} << 20;

std::string folder_for(const std::string& destination) {
  struct stat status{};
  if (stat(destination.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const char* temporary = std::getenv("TMPDIR");
    return temporary != nullptr && *temporary != '\0' ? std::string(temporary) + "/" : "/tmp/";
  }
  return folder_of(resolved(destination));
}

std::shared_ptr<std::byte> map_shared(int descriptor, size_t size, int protection, const std::string& what) {
  void* memory = mmap(nullptr, size, protection, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) fail("cannot map {}: {}", what, std::strerror(errno));
  return {static_cast<std::byte*>(memory), [size](std::byte* start) { munmap(start, size); }};
}

}  // namespace

Spool::Spool(const std::string& destination) : what_(destination) {
  const std::string folder = folder_for(destination);
  descriptor_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ >= 0) return;
  std::string name = folder + ".mlpack-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail("cannot write in {}: {}", folder, std::strerror(errno));
  unlink(name.c_str());
}

Spool::~Spool() { close(descriptor_); }

void Spool::write(std::span<const std::byte> bytes) {
  write_all(descriptor_, bytes, what_);
  size_ += bytes.size();
}

std::string Spool::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

Bytes Spool::bytes() const {
  return size_ == 0 ? Bytes() : Bytes(map_shared(descriptor_, size_, PROT_READ, what_), size_);
}

std::shared_ptr<std::byte> Spool::reserve(size_t size) const {
  // A write to a mapped page that finds the disk full would be a signal.
  if (fallocate(descriptor_, 0, 0, static_cast<off_t>(size)) != 0)
    fail("cannot write {}: {}", what_, std::strerror(errno));
  return map_shared(descriptor_, size, PROT_READ | PROT_WRITE, what_);
}

void Spool::move_to(OutputFile& file) {
  const Bytes all = bytes();
  for (size_t start = 0; start < size_; start += kPiece) {
    const size_t count = std::min(kPiece, size_ - start);
    file.write(all.span().subspan(start, count));
    // A file system that cannot do this just keeps the room until the end.
    fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
              static_cast<off_t>(count));
  }
}

}  // namespace mlpk
