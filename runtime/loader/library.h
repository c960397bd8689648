// A shared object that is loaded from memory. Nothing is written to disk.
#pragma once

#include <string>
#include <string_view>

#include "formats/base/file.h"

namespace mlpk::loader {

// For code that no longer has the digest that it had when its package was checked.
[[noreturn]] void refuse_changed(std::string_view origin);

class Library {
 public:
  // Copies the image into a sealed file in memory and loads that. Where a digest is given it is the sealed
  // copy that must have it, so a file that has changed since it was checked does not run.
  Library(const Bytes& image, std::string_view digest, const std::string& name, std::string_view origin);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  // Null if the library does not export it.
  void* symbol(const std::string& name) const;

 private:
  Library() = default;

  std::string unused_path(std::string_view origin);

  int file_ = -1;
  void* handle_ = nullptr;
};

}  // namespace mlpk::loader
