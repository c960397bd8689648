// The machines that packages are built for, as one table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk::target {

// An instruction that adds four products of bytes to each 32-bit lane, by the type of the left bytes.
enum class ByteDot : uint8_t { None, Unsigned, Signed };

// One instruction set of a target. Every kernel is generated once for each.
struct Variant {
  std::string name;                   // a C identifier: "avx2"
  std::vector<std::string> flags;     // for GCC and Clang alike: "-mavx2", "-mfma"
  std::vector<std::string> features;  // what the CPU must have: "avx2", "fma"
  int lanes = 1;                      // floats in a vector; 1 where there are no vectors
  int registers = 16;                 // vector registers
  bool fma = false;
  ByteDot byte_dot = ByteDot::None;
  std::string extends;  // a variant with fewer features, whose kernels serve wherever they are the same
};

struct Target {
  std::string name;  // as given to --target
  std::string triple;
  std::vector<Variant> variants;  // best first; the last has the fewest demands
  int panel = 16;                 // columns in a panel of packed weights: a multiple of every variant's lanes
  int64_t alignment = 64;         // of the workspace and of everything in it and in the weights
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{1} << 20;
};

std::span<const Target> all_targets();

// Fails with suggestions for a name that is not in the table.
const Target& find_target(std::string_view name);

// Whether the name is kept for a target that is not in the table yet.
bool is_reserved_target(std::string_view name);

// The host's portable target.
const Target& default_target();

// The target with one scalar variant, for --scalar.
Target without_vectors(Target target);

}  // namespace mlpk::target
