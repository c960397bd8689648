// Element types. In memory every element takes at least one byte: a bool is 0 or 1, the 4- and 2-bit
// integers are held as int8_t or uint8_t values, and float4 sits in the low four bits. Only files pack them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "formats/tensor/generated/dtype.h"

namespace mlpk {

enum class DTypeKind : uint8_t { Bool, Signed, Unsigned, Float };

struct DTypeInfo {
  DType dtype;
  std::string_view name;       // in messages and signatures: "f32"
  std::string_view long_name;  // in the manifest, as NumPy and ml_dtypes spell it: "float32"
  std::string_view c_type;     // what holds one element in C: "float", "uint16_t"
  DTypeKind kind;
  int bits;
  uint8_t dlpack_code;
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_from_name(std::string_view name);  // either spelling
std::optional<DType> dtype_from_number(int64_t number);

inline std::string_view name(DType dtype) { return info(dtype).name; }
inline int64_t byte_size(DType dtype) { return (info(dtype).bits + 7) / 8; }
inline bool is_float(DType dtype) { return info(dtype).kind == DTypeKind::Float; }
inline bool is_signed(DType dtype) { return info(dtype).kind == DTypeKind::Signed; }
inline bool is_unsigned(DType dtype) { return info(dtype).kind == DTypeKind::Unsigned; }
inline bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

inline bool is_bytes(DType dtype) { return dtype == DType::I8 || dtype == DType::U8; }

// A type that is only stored, moved and cast: floats under 32 bits and integers under 8.
inline bool is_storage_only(DType dtype) { return info(dtype).bits < (is_float(dtype) ? 32 : 8); }

// An integer type's range.
int64_t min_value(DType dtype);
uint64_t max_value(DType dtype);

}  // namespace mlpk
