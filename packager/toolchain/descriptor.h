// An open file for LLVM's tools, which take only paths. Not for use outside this folder.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/memory_file.h"

namespace mlpk::toolchain {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail("cannot make a file in memory for the toolchain: {}", std::strerror(errno));
  }
  // A file in memory.
  explicit Descriptor(const Chunks& content = {}) : Descriptor(create_memory_file("mlpk")) {
    for (const Bytes& chunk : content) write_all(number_, chunk.span(), "the linker's input");
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  std::string path() const { return fmt::format("/proc/self/fd/{}", number_); }

 private:
  int number_;
};

}  // namespace mlpk::toolchain
