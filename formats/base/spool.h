// Bytes that wait on disk until they have been checked, in a file that has no name.
#pragma once

#include <span>
#include <string>

#include "formats/base/file.h"

namespace mlpk {

class Spool {
 public:
  // On the file system of `destination`, since /tmp may be memory. For a pipe or a device, in $TMPDIR.
  explicit Spool(const std::string& destination);
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  void write(std::span<const std::byte> bytes);
  size_t size() const { return size_; }
  std::string path() const;  // by which this process can open it

  // What has been written, mapped.
  Bytes bytes() const;

  // Instead of writing: that many zeros, mapped for writing, with their room on the disk. They outlive the
  // spool.
  std::shared_ptr<std::byte> reserve(size_t size) const;

  // Gives up its room as it goes, so that the disk need not hold both. bytes() is of no use afterwards.
  void move_to(OutputFile& file);

 private:
  std::string what_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

}  // namespace mlpk
