// Files that are only in memory.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <string>

namespace mlpk {

// A descriptor, or -1 with errno set. It can be sealed and mapped as code, but not run as a program, which
// hardened systems insist on.
inline int create_memory_file(const std::string& name) {
  constexpr unsigned kNoExecSeal = 0x08;  // Linux refuses it before 6.3
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  constexpr size_t kLongestName = 200;
  const std::string label = name.substr(0, kLongestName);
  const int file = memfd_create(label.c_str(), kFlags | kNoExecSeal);
  return file < 0 && errno == EINVAL ? memfd_create(label.c_str(), kFlags) : file;
}

}  // namespace mlpk
