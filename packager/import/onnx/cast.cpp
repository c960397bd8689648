// Conversions between element types.
#include <map>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/context.h"

namespace mlpk::import {
namespace {

// The primitive rounds to the nearest power of two. The other modes start from that.
Value to_power_of_two(Builder& b, Value x, const std::string& mode, bool saturate) {
  if (mode != "nearest") {
    x = b.cast(x, DType::F64);
    const Value nearest = b.cast(b.cast(x, DType::F8E8M0, true), DType::F64);
    const Value rounded = mode == "up" ? b.select(b.lt(nearest, x), b.mul(nearest, 2.0), nearest)
                                       : b.select(b.gt(nearest, x), b.mul(nearest, 0.5), nearest);
    const Value in_range = b.both(b.ge(x, 0x1p-127), b.lt(x, 0x1p128));
    x = b.select(in_range, rounded, x);
  }
  return b.cast(x, DType::F8E8M0, saturate);
}

void convert(Context& c, DType to) {
  Builder& b = c.builder();
  const bool saturate = c.flag_attr("saturate", true) && is_float(to) && info(to).bits <= 8;
  const std::string mode = c.choice_attr("round_mode", {"up", "down", "nearest"});
  Value x = c.input(0);
  if (x.dtype() == to) {
    c.output(x);
    return;
  }
  if (is_float(x.dtype())) x = b.widen(x);
  // The specification leaves a float outside a 4- or 2-bit integer undefined, and its test cases want 0.
  if (is_float(x.dtype()) && is_integer(to) && is_storage_only(to)) {
    const Value whole = b.cast(x, DType::I32);
    x = b.select(b.eq(b.cast(b.cast(whole, to), DType::I32), whole), whole, 0.0);
  }
  c.output(to == DType::F8E8M0 ? to_power_of_two(b, x, mode, saturate) : b.cast(x, to, saturate));
}

// Opset 1 spells the type.
DType named_type(const std::string& name) {
  static const std::map<std::string, DType> kTypes = {
      {"FLOAT", DType::F32}, {"DOUBLE", DType::F64}, {"FLOAT16", DType::F16}, {"BOOL", DType::Bool},
      {"INT8", DType::I8},   {"INT16", DType::I16},  {"INT32", DType::I32},   {"INT64", DType::I64},
      {"UINT8", DType::U8},  {"UINT16", DType::U16}, {"UINT32", DType::U32},  {"UINT64", DType::U64}};
  if (!kTypes.contains(name)) fail_unsupported("it casts to {}, which is not supported", quote(name));
  return kTypes.at(name);
}

void cast(Context& c) {
  if (c.opset() < 6) {
    convert(c, named_type(c.string_attr("to")));
  } else if (c.int_attr("to") == onnx::kStringType && c.datum(0).holds_strings()) {
    c.ignore_attr("saturate");  // only for floats
    c.output(c.datum(0));
  } else {
    convert(c, c.dtype_attr("to"));
  }
}

void cast_like(Context& c) { convert(c, c.input(1).dtype()); }

void bit_cast(Context& c) { c.output(c.builder().bitcast(c.input(0), c.dtype_attr("to"))); }

}  // namespace

std::vector<Operator> cast_operators() {
  return {
      Operator("BitCast", bit_cast).since(26).type_sensitive(),
      Operator("Cast", cast).type_sensitive().limit("not between strings and numbers"),
      Operator("CastLike", cast_like).since(15).type_sensitive().limit("not to or from strings"),
  };
}

}  // namespace mlpk::import
