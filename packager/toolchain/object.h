// Reads facts back from compiled objects: ELF, COFF, Mach-O and WebAssembly.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/base/file.h"

namespace mlpk::toolchain {

struct ObjectSymbol {
  enum class Kind : uint8_t { Undefined, Function, Data };
  std::string name;  // as in C, without the underscore that Mach-O adds
  Kind kind = Kind::Undefined;
  bool hidden = false;  // global in a static link, but not exported by a shared object
  int64_t size = 0;     // which only ELF records
};

struct ObjectFacts {
  std::vector<ObjectSymbol> symbols;  // the global ones; of a shared object, the dynamic ones
  int64_t code_bytes = 0;             // code and constant data
  // Sections of variables and of constructors. Data that only relocation writes is constant.
  std::vector<std::string> mutable_sections;
};

// Fails if the bytes are not an object. `origin` names them in the message.
ObjectFacts read_object(const Bytes& object, const std::string& origin);

// What a frame may take beyond its recorded size, and what may lie below the deepest one: a red zone, or
// the frame of memcpy or of an arithmetic helper.
constexpr int64_t kFrameOverhead = 8 + 64;
constexpr int64_t kLeafBytes = 128;

// For each global function of ELF objects that compile_c() made, an upper bound on the stack that a call
// takes, without what the caller's own hooks take.
std::map<std::string, int64_t> stack_bounds(std::span<const Bytes> objects);

}  // namespace mlpk::toolchain
