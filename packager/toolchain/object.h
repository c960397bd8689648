// Reads facts back from compiled ELF objects.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/file.h"

namespace mlpk::toolchain {

struct ObjectSymbol {
  enum class Kind : uint8_t { Undefined, Function, Data };
  std::string name;
  Kind kind = Kind::Undefined;
  bool hidden = false;  // global in a static link, but not exported by a shared object
  int64_t size = 0;
};

struct ObjectFacts {
  std::vector<ObjectSymbol> symbols;  // the global ones; of a shared object, the dynamic ones
  int64_t code_bytes = 0;
  int64_t constant_bytes = 0;
  // Sections of variables and of constructors. Data that only relocation writes is constant.
  std::vector<std::string> mutable_sections;
};

// Fails if the bytes are not an ELF file. `origin` names them in the message.
ObjectFacts read_object(const Bytes& object, const std::string& origin);

// For each global function of objects that compile_c() made, an upper bound on the stack that a call takes,
// without what the caller's own hooks take.
std::map<std::string, int64_t> stack_bounds(std::span<const Bytes> objects);

}  // namespace mlpk::toolchain
