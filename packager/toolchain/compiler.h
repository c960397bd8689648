// Compiles C to object files with Clang, inside this process and without touching the disk.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/base/file.h"

namespace mlpk::toolchain {

// All that the compiler can see, by relative path. The freestanding standard headers are built in.
using FileTree = std::map<std::string, Bytes>;

inline constexpr const char* kUnwindFlag = "-fasynchronous-unwind-tables";

// What every generated file is compiled with. GCC takes them too.
std::vector<std::string> common_flags(const std::string& triple);

// CET on x86-64, and BTI with signed returns on AArch64. One object without the mark turns it off for a whole
// program. Every file is compiled so where the target has it.
struct BranchProtection {
  const char* flag;
  uint32_t property;  // of the GNU note, whose two lowest bits are the mark
};
std::optional<BranchProtection> branch_protection(const std::string& triple);

// The object depends only on the arguments. Any number of threads may call this at once. The sources are
// generated ones, so an error in them is an InternalError.
Bytes compile_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags);

struct Unit {
  std::string path;
  Bytes text;  // which is not among the shared files, since each compilation copies those
  std::vector<std::string> flags;
  // What compile_units() makes of it.
  Bytes object;
  std::map<std::string, int64_t> frames;  // the stack that each function takes
};

// Compiles on up to `jobs` threads. `on_start` is told, by one thread at a time, how many units have begun.
void compile_units(const FileTree& files, const std::string& triple, std::vector<Unit>& units, int jobs,
                   const std::function<void(size_t)>& on_start = {});

// Why these flags, which a user chose, give no working code. Empty if they do.
std::string objection_to(const std::string& triple, std::span<const std::string> flags);

enum class Format : uint8_t { Elf, Coff, MachO, Wasm };
Format format_of(const std::string& triple);

// "19.1.7"
std::string llvm_version();

}  // namespace mlpk::toolchain
