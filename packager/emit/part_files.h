// Clang takes more than linear time in the length of a file too, and compiles one on one thread. So the parts
// of long bodies that call nothing but kernels stand in files of their own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "packager/ctext/source_file.h"
#include "packager/target/target.h"

namespace mlpk::emit {

using KernelNames = std::map<int, std::string>;  // by number

class PartFiles {
 public:
  PartFiles(std::string prefix, const target::Target& target);

  // Makes a function of the statements, and gives a call of it on the caller's `frame`, `kernels` and
  // `scratch_bytes`.
  std::string add(const std::string& statements, const KernelNames& kernels);

  const std::string& declarations() const { return declarations_; }
  std::vector<SourceFile> sources() const;

 private:
  struct File {
    std::string definitions;
    KernelNames kernels;
  };

  std::string prefix_;
  std::string symbol_stem_;
  int count_ = 0;
  std::string declarations_;
  std::vector<File> files_;
};

}  // namespace mlpk::emit
