#include "formats/tensor/dtype.h"

#include <array>

#include "formats/base/error.h"
#include "mlpk/abi.h"

namespace mlpk {
namespace {

using enum DTypeKind;

constexpr auto kTypes = std::to_array<DTypeInfo>({
    {DType::F32, "f32", "float32", "float", Float, 32, MLPK_DTYPE_FLOAT},
    {DType::I64, "i64", "int64", "int64_t", Signed, 64, MLPK_DTYPE_INT},
    {DType::I32, "i32", "int32", "int32_t", Signed, 32, MLPK_DTYPE_INT},
    {DType::Bool, "bool", "bool", "uint8_t", Bool, 8, MLPK_DTYPE_BOOL},
    {DType::U8, "u8", "uint8", "uint8_t", Unsigned, 8, MLPK_DTYPE_UINT},
    {DType::I8, "i8", "int8", "int8_t", Signed, 8, MLPK_DTYPE_INT},
    {DType::F16, "f16", "float16", "uint16_t", Float, 16, MLPK_DTYPE_FLOAT},
    {DType::F64, "f64", "float64", "double", Float, 64, MLPK_DTYPE_FLOAT},
    {DType::U16, "u16", "uint16", "uint16_t", Unsigned, 16, MLPK_DTYPE_UINT},
    {DType::I16, "i16", "int16", "int16_t", Signed, 16, MLPK_DTYPE_INT},
    {DType::U32, "u32", "uint32", "uint32_t", Unsigned, 32, MLPK_DTYPE_UINT},
    {DType::U64, "u64", "uint64", "uint64_t", Unsigned, 64, MLPK_DTYPE_UINT},
    {DType::BF16, "bf16", "bfloat16", "uint16_t", Float, 16, MLPK_DTYPE_BFLOAT},
    {DType::F8E4M3FN, "f8e4m3fn", "float8_e4m3fn", "uint8_t", Float, 8, MLPK_DTYPE_FLOAT8_E4M3FN},
    {DType::F8E4M3FNUZ, "f8e4m3fnuz", "float8_e4m3fnuz", "uint8_t", Float, 8, MLPK_DTYPE_FLOAT8_E4M3FNUZ},
    {DType::F8E5M2, "f8e5m2", "float8_e5m2", "uint8_t", Float, 8, MLPK_DTYPE_FLOAT8_E5M2},
    {DType::F8E5M2FNUZ, "f8e5m2fnuz", "float8_e5m2fnuz", "uint8_t", Float, 8, MLPK_DTYPE_FLOAT8_E5M2FNUZ},
    {DType::F8E8M0, "f8e8m0", "float8_e8m0fnu", "uint8_t", Float, 8, MLPK_DTYPE_FLOAT8_E8M0FNU},
    {DType::F4E2M1, "f4e2m1", "float4_e2m1fn", "uint8_t", Float, 4, MLPK_DTYPE_FLOAT4_E2M1FN},
    {DType::U4, "u4", "uint4", "uint8_t", Unsigned, 4, MLPK_DTYPE_UINT},
    {DType::I4, "i4", "int4", "int8_t", Signed, 4, MLPK_DTYPE_INT},
    {DType::U2, "u2", "uint2", "uint8_t", Unsigned, 2, MLPK_DTYPE_UINT},
    {DType::I2, "i2", "int2", "int8_t", Signed, 2, MLPK_DTYPE_INT},
});

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kTypes; }

const DTypeInfo& info(DType dtype) {
  for (const DTypeInfo& type : kTypes) {
    if (type.dtype == dtype) return type;
  }
  bug("no element type has the number {}", static_cast<int>(dtype));
}

std::optional<DType> dtype_from_name(std::string_view name) {
  for (const DTypeInfo& type : kTypes) {
    if (type.name == name || type.long_name == name) return type.dtype;
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_number(int64_t number) {
  for (const DTypeInfo& type : kTypes) {
    if (static_cast<int64_t>(type.dtype) == number) return type.dtype;
  }
  return std::nullopt;
}

int64_t min_value(DType dtype) { return is_signed(dtype) ? -static_cast<int64_t>(max_value(dtype)) - 1 : 0; }

uint64_t max_value(DType dtype) {
  if (dtype == DType::Bool) return 1;
  return ~uint64_t{0} >> (64 - info(dtype).bits + (is_signed(dtype) ? 1 : 0));
}

}  // namespace mlpk
