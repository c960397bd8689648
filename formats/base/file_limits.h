// The most that a file other than a model may hold, which docs/limits.md lists. Each limit bounds memory, a
// recursion, or a search whose time grows faster than the file. Those of JSON's nesting, of YAML's values and
// of pictures and recordings stand beside their readers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mlpk {

// Tar and zip archives.
inline constexpr size_t kMaxMembers = 100'000;
inline constexpr size_t kMaxMemberPathBytes = 1024;

// Documents. A value takes 120 bytes once it is parsed.
inline constexpr size_t kMaxJsonValues = size_t{1} << 23;
inline constexpr size_t kMaxYamlBytes = size_t{1} << 20;
inline constexpr size_t kMaxExpandedYamlBytes = size_t{16} << 20;  // of keys and scalars, through aliases

// Manifests and descriptors.
inline constexpr size_t kMaxManifestBytes = size_t{128} << 20;
inline constexpr size_t kMaxPackagesInFile = 4096;  // in a linked package, a library or a device
inline constexpr size_t kMaxTargets = 64;
inline constexpr size_t kMaxVariants = 32;     // of a target
inline constexpr size_t kMaxFeatures = 64;     // of a variant
inline constexpr size_t kMaxFunctions = 4096;  // and as many imports
inline constexpr size_t kMaxInternals = 65'536;
inline constexpr size_t kMaxPorts = 16'384;            // a function's inputs, outputs and states together
inline constexpr size_t kMaxDimensions = 1024;         // a function's free and data-dependent ones together
inline constexpr size_t kMaxSignatureParts = 131'072;  // all functions' ports, dimensions and imports
inline constexpr size_t kMaxFormulaBytes = size_t{1} << 20;  // all sizes that are names or formulas
inline constexpr size_t kMaxFormulaSearch = size_t{1} << 25;
inline constexpr size_t kMaxNameBytes = 1024;                // but a model's own names for its ports
inline constexpr int64_t kMaxListedSize = int64_t{1} << 56;  // so that sums of a few cannot overflow

// Tensor files. The rank is NumPy's limit.
inline constexpr size_t kMaxFileRank = 64;
inline constexpr size_t kMaxCsvCells = size_t{1} << 26;
inline constexpr size_t kMaxLabelFileBytes = size_t{32} << 20;

// A zip file may inflate to this many bytes, or to this many times its size if that is more.
inline constexpr uint64_t kAlwaysInflatedBytes = uint64_t{256} << 20;
inline constexpr uint64_t kMaxInflation = 64;

}  // namespace mlpk
