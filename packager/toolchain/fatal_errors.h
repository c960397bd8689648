// LLVM cannot be unwound through, so its fatal errors end the process, once unfinished outputs are removed.
#pragma once

#include <string>

namespace mlpk::toolchain {

// From now on they have the status of a bug.
void handle_fatal_errors();

// While one lives, those on its thread refuse a file instead. LLVM's readers raise them for some damage.
class FileBeingRead {
 public:
  explicit FileBeingRead(const std::string& origin);
  ~FileBeingRead();
  FileBeingRead(const FileBeingRead&) = delete;
  FileBeingRead& operator=(const FileBeingRead&) = delete;
};

}  // namespace mlpk::toolchain
