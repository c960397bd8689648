// The machines that packages are built for, as one table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk::target {

// An instruction that adds four products of bytes to each 32-bit lane.
enum class ByteDot : uint8_t {
  None,
  Unsigned,  // of unsigned by signed bytes
  Signed,
  Matrix,  // as Signed, and another that multiplies 2x8 bytes by 8x2
};

// One instruction set of a target. Every kernel is generated once for each.
struct Variant {
  std::string name;                   // a C identifier: "avx2"
  std::vector<std::string> flags;     // for GCC and Clang alike: "-mavx2", "-mfma"
  std::vector<std::string> features;  // what the CPU must have: "avx2", "fma"
  int lanes = 1;                      // floats in a vector; 1 where there are no vectors
  int registers = 16;                 // vector registers
  bool fma = false;
  ByteDot byte_dot = ByteDot::None;
  bool bfloat_dot = false;  // adds two products of bfloat16 to each lane
  std::string extends;      // a variant with fewer features, whose kernels serve wherever they are the same

  // The caches of one core, among those that run it. Schedules size their blocks by them.
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{1} << 20;
};

// What is around the code. PlainC is for any compiler, and its objects are the host's.
enum class System : uint8_t { Linux, BareMetal, Wasm, Windows, Apple, PlainC };

struct Target {
  std::string name;  // as given to --target
  std::string triple;
  System system = System::Linux;
  std::string cpu;        // for Cortex-M and RISC-V: "cortex-m4", "rv32imac"
  std::string float_abi;  // likewise: "soft", "softfp" or "hard"
  std::string condition;  // holds in the preprocessor when compiling for this machine; empty if none tells
  std::vector<Variant> variants;  // best first; the last has the fewest demands
  int panel = 16;                 // columns in a panel of packed weights: a multiple of every variant's lanes
  int64_t alignment = 64;         // of the workspace and of everything in it and in the weights
};

std::span<const Target> all_targets();

// Fails with suggestions for a name that is not in the table.
const Target& find_target(std::string_view name);

// The host's portable target.
const Target& default_target();

// Variants do not nest: a CPU with avx512vnni may lack avxvnni.
bool host_has_features(const Variant& variant);

// The variants that multiply in bfloat16 are only for --precision bf16.
Target with_precision(Target target, bool bfloat16);

// Whether it is a microcontroller, or has no vectors. Such a target has no vectors of integers in its
// expressions, and its quantised layers call a few routines that they share.
bool is_small(const Target& target);

// What neighbouring layers may fill when they run by strips, or 0 where there is no cache to keep them in.
int64_t strip_cache_bytes(const Target& target);

// The target with one scalar variant, for --scalar.
Target without_vectors(Target target);

// After a Cortex-M's name: the code makes no unaligned access.
inline constexpr std::string_view kStrictAlignment = "+strict-align";

// For a target that has a `cpu`: the same with another CPU or float ABI, where those are not empty. Whether
// the two go together is the compiler's to say.
Target with_overrides(Target target, const std::string& cpu, const std::string& float_abi);

// What every file of the target is compiled with, for GCC and Clang alike: "-mcpu=cortex-m4", ...
std::vector<std::string> machine_flags(const Target& target);

// The most bytes that one array can have there: its PTRDIFF_MAX.
int64_t largest_array(const Target& target);

// Whether its sources hold the weights too, as C.
inline bool has_weights_in_c(const Target& target) {
  return target.system == System::BareMetal || target.system == System::PlainC;
}

}  // namespace mlpk::target
