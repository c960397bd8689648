doc: Element types.
namespace: mlpk
declarations:
  - enum: DType
    doc: The type of a tensor's elements. The numbers are those of ONNX's TensorProto.DataType, and the keys
      are the names that NumPy and ml_dtypes use.
    base: uint8_t
    values:
      F32: {number: 1, key: float32, doc: IEEE 754 single precision.}
      U8: {number: 2, key: uint8, doc: Unsigned 8-bit integer.}
      I8: {number: 3, key: int8, doc: Signed 8-bit integer.}
      U16: {number: 4, key: uint16, doc: Unsigned 16-bit integer.}
      I16: {number: 5, key: int16, doc: Signed 16-bit integer.}
      I32: {number: 6, key: int32, doc: Signed 32-bit integer.}
      I64: {number: 7, key: int64, doc: Signed 64-bit integer.}
      Bool: {number: 9, key: bool, doc: One byte that holds 0 or 1.}
      F16: {number: 10, key: float16, doc: IEEE 754 half precision.}
      F64: {number: 11, key: float64, doc: IEEE 754 double precision.}
      U32: {number: 12, key: uint32, doc: Unsigned 32-bit integer.}
      U64: {number: 13, key: uint64, doc: Unsigned 64-bit integer.}
      BF16: {number: 16, key: bfloat16, doc: The upper half of a float32.}
      F8E4M3FN: {number: 17, key: float8_e4m3fn, doc: 4 exponent and 3 mantissa bits; no infinity.}
      F8E4M3FNUZ: {number: 18, key: float8_e4m3fnuz, doc: 4 exponent and 3 mantissa bits; no infinity or -0.}
      F8E5M2: {number: 19, key: float8_e5m2, doc: 5 exponent and 2 mantissa bits.}
      F8E5M2FNUZ: {number: 20, key: float8_e5m2fnuz, doc: 5 exponent and 2 mantissa bits; no infinity or -0.}
      U4: {number: 21, key: uint4, doc: Unsigned 4-bit integer in a byte of its own.}
      I4: {number: 22, key: int4, doc: Signed 4-bit integer in a byte of its own.}
      F4E2M1: {number: 23, key: float4_e2m1fn, doc: 2 exponent bits and 1 mantissa bit in a byte of its own.}
      F8E8M0: {number: 24, key: float8_e8m0fnu, doc: An unsigned power of two.}
      U2: {number: 25, key: uint2, doc: Unsigned 2-bit integer in a byte of its own.}
      I2: {number: 26, key: int2, doc: Signed 2-bit integer in a byte of its own.}
