// Static libraries whose last member holds a large block of data, which is never copied to make them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::toolchain {

struct Object {
  std::string name;  // "digits_entry.o"
  Bytes bytes;
};

// A hidden, read-only array in an object of its own.
struct DataSymbol {
  std::string name;
  int64_t size = 0;
  int64_t alignment = 1;
  std::string section;  // for ELF; empty for the usual one

  // If there are any, the object defines these within the array, and not `name`. In ELF each keeps its own
  // section, so those that name the same one must be neighbours.
  std::vector<DataSymbol> parts;
  int64_t offset = 0;  // of a part
};

// The section for the symbol `name`, in a library with this many bytes of data. Empty for the usual one.
// Only ELF has the one that a user has `chosen`.
std::string section_for(const std::string& name, int64_t bytes, const std::string& triple,
                        const std::string& chosen);

// Its parts, or else itself.
std::span<const DataSymbol> defined_symbols(const DataSymbol& symbol);

// All of a static library but its end: `objects`, and then one that defines `symbol` as the bytes that the
// caller appends. `flags` are the target's machine flags.
class LibraryHead {
 public:
  LibraryHead(std::vector<Object> objects, DataSymbol symbol, const std::string& triple,
              std::span<const std::string> flags);

  // The last object, with one byte in place of the data.
  const Object& placeholder() const { return placeholder_; }

  // The least offset that the data can have within the library.
  size_t size() const { return head_.size(); }

  // The whole library, with the data at `offset`.
  Chunks with_data(const Chunks& data, size_t offset) const;

 private:
  std::string head_;
  DataSymbol symbol_;
  std::string triple_;
  Object placeholder_;
  size_t header_offset_ = 0;  // of the last member
  size_t placeholder_offset_ = 0;
};

// The members of a static library, as slices of it. `origin` names it in messages.
std::vector<Object> read_library(const Bytes& library, const std::string& origin);

}  // namespace mlpk::toolchain
