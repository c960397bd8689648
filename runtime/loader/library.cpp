#include "runtime/loader/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "formats/base/memory_file.h"
#include "formats/base/sha256.h"
#include "runtime/loader/failure.h"

namespace mlpk::loader {
namespace {

[[noreturn]] void refuse_system(std::string_view origin, std::string_view action) {
  refuse(MLPK_ERROR_IO, "cannot load the code of {}: cannot {}: {}", origin, action,
         std::generic_category().message(errno));
}

void write_and_seal(int file, std::span<const std::byte> bytes, std::string_view origin) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) refuse_system(origin, "copy it");
    if (written > 0) bytes = bytes.subspan(written);
  }
  if (fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    refuse_system(origin, "seal it");
  }
}

// With the process's number in place of "self", a debugger that follows the path finds this file too.
std::string path_of(int file, std::string_view origin) {
  std::array<char, 32> process{};
  if (readlink("/proc/self", process.data(), process.size() - 1) < 0)
    refuse_system(origin, "read /proc/self");
  return fmt::format("/proc/{}/fd/{}", process.data(), file);
}

}  // namespace

void refuse_changed(std::string_view origin) {
  fail("{} has changed since it was opened\n  replace a package by renaming, not by writing into it", origin);
}

// The C library takes a path that it has seen for the library that it loaded from there, and descriptors'
// numbers come round again. Ours stays open while the code is loaded, but a library can outlast dlclose, and
// other code in the process may load from memory too. So this moves on until the path is a new one.
std::string Library::unused_path(std::string_view origin) {
  while (true) {
    std::string path = path_of(file_, origin);
    void* stale = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (stale == nullptr) return path;
    dlclose(stale);
    const int next = fcntl(file_, F_DUPFD_CLOEXEC, file_ + 1);
    if (next < 0) refuse_system(origin, "get a file descriptor");
    close(std::exchange(file_, next));
  }
}

// It delegates, so that the destructor runs if it fails.
Library::Library(const Bytes& image, std::string_view digest, const std::string& name,
                 std::string_view origin)
    : Library() {
  file_ = create_memory_file("mlpk:" + name);
  if (file_ < 0) refuse_system(origin, "make a file in memory");
  write_and_seal(file_, image.span(), origin);

  const std::string path = unused_path(origin);
  if (!digest.empty() && sha256(map_file(path)) != digest) refuse_changed(origin);
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) {
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
    std::string_view text = reason == nullptr ? "" : reason;
    if (text.starts_with(path + ": ")) text.remove_prefix(path.size() + 2);
    fail("cannot load the code of {}: {}", origin, text);
  }
}

Library::~Library() {
  if (handle_ != nullptr) dlclose(handle_);
  if (file_ >= 0) close(file_);
}

void* Library::symbol(const std::string& name) const { return dlsym(handle_, name.c_str()); }

}  // namespace mlpk::loader
