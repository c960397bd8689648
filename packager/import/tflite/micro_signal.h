// What the Signal operators of TensorFlow Lite Micro share. They compute on plain integers, as C does.
#pragma once

#include <initializer_list>

#include "packager/import/tflite/context.h"
#include "packager/import/tflite/settings.h"

namespace mlpk::import::lite {

// The input, which must have one of these types and at least one axis.
inline Value signal_input(const Context& c, int index, std::initializer_list<DType> dtypes) {
  const Value x = c.input(index);
  if (!contains(dtypes, x.dtype()) || x.rank() == 0) {
    fail("its input {} is {}; expected {} with at least one axis", index, to_string(x.type()),
         joined(dtypes, " or ", [](DType dtype) { return std::string(name(dtype)); }));
  }
  return x;
}

inline Value shifted_left(Builder& b, Value x, ir::Operand bits) { return b.apply(Fn::Shl, {x, bits}); }
inline Value shifted_right(Builder& b, Value x, ir::Operand bits) { return b.apply(Fn::Shr, {x, bits}); }

// Of u32: the number of bits up to the highest that is set.
inline Value bit_length(Builder& b, Value x) {
  const Value powers = shifted_left(b, b.scalar(DType::U32, 1), b.cast(b.iota(32), DType::U32));
  return b.reduce(ir::Reduction::Sum, b.cast(b.le(powers, b.unsqueeze(x, -1)), DType::U32), {-1}, false);
}

}  // namespace mlpk::import::lite
