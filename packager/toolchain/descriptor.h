// An open file for LLVM's tools, which take only paths. Not for use outside this folder.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "formats/base/error.h"
#include "formats/base/memory_file.h"

namespace mlpk::toolchain {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail("cannot make a file in memory for the toolchain: {}", std::strerror(errno));
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  static Descriptor in_memory() { return Descriptor(create_memory_file("mlpk")); }

  int number() const { return number_; }
  std::string path() const { return fmt::format("/proc/self/fd/{}", number_); }

 private:
  int number_;
};

}  // namespace mlpk::toolchain
