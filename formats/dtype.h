// Element types. In memory every element takes at least one byte: a bool is 0 or 1, the 4- and 2-bit
// integers are held as int8_t or uint8_t values, and float4 sits in the low four bits. Only files pack them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mlpk {

// The numbers are those of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  F8E4M3FN = 17,
  F8E4M3FNUZ = 18,
  F8E5M2 = 19,
  F8E5M2FNUZ = 20,
  U4 = 21,
  I4 = 22,
  F4E2M1 = 23,
  F8E8M0 = 24,
  U2 = 25,
  I2 = 26,
};

enum class DTypeKind : uint8_t { Bool, Signed, Unsigned, Float };

struct DTypeInfo {
  DType dtype;
  std::string_view name;       // in messages and signatures: "f32"
  std::string_view long_name;  // in the manifest, as NumPy and ml_dtypes spell it: "float32"
  std::string_view c_type;     // what holds one element in C: "float", "uint16_t"
  DTypeKind kind;
  int bits;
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

// A type that is only stored, moved and cast: floats under 32 bits and integers under 8.
inline bool is_storage_only(DType dtype) { return info(dtype).bits < (is_float(dtype) ? 32 : 8); }

// An integer type's range.
int64_t min_value(DType dtype);
uint64_t max_value(DType dtype);

}  // namespace mlpk
