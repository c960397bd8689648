// An open file for LLVM's tools, which take only paths. Not for use outside this folder.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "formats/base/error.h"

namespace mlpk::toolchain {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail("cannot make a file in memory for the toolchain: {}", std::strerror(errno));
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  static Descriptor in_memory() { return Descriptor(memfd_create("mlpk", MFD_CLOEXEC)); }

  int number() const { return number_; }
  std::string path() const { return fmt::format("/proc/self/fd/{}", number_); }

 private:
  int number_;
};

}  // namespace mlpk::toolchain
