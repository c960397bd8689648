// The builder's operations between real numbers and their stored forms.
#include "formats/base/error.h"
#include "packager/ir/builder.h"
#include "packager/ir/operands.h"

namespace mlpk::ir {

Value Builder::quantize(Value x, Affine affine, DType dtype) {
  MLPK_ASSERT(x.dtype() == DType::F32 && is_bytes(dtype));
  return one(Quantize{affine}, {x}, {dtype, x.shape()});
}

Value Builder::dequantize(Value stored, Value scale, Value zero, Ints blocks) {
  MLPK_ASSERT(info(stored.dtype()).bits <= 16);
  blocks.resize(stored.rank(), 1);
  Shape counts = stored.shape();
  for (size_t axis = 0; axis < blocks.size(); ++axis) counts[axis] = ceil_div(counts[axis], blocks[axis]);
  Values inputs = {stored, stretchable_to(scale, counts)};
  if (zero) inputs.push_back(stretchable_to(zero, counts));
  // Weights are then seen to be constants before anything is folded.
  for (Value& input : inputs) {
    Value given = input.is<Reshape>() ? input.input(0) : input;
    if (input != stored && is_widening(given) && given.is<Cast>()) given = given.input(0);
    const auto* source = given != input ? given.as<Constant>() : nullptr;
    const auto extents = to_extents(input.shape());
    if (source != nullptr && extents) input = constant(source->value.reshaped(*extents), source->name);
  }
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    if (counts[axis] == 1) blocks[axis] = 1;
  }
  return one(Dequantize{std::move(blocks)}, std::move(inputs), {DType::F32, stored.shape()});
}

Value Builder::lookup(Value x, Value table) {
  MLPK_ASSERT(is_bytes(x.dtype()) && is_bytes(table.dtype()) && table.shape() == Shape{256});
  return one(Lookup{}, {x, table}, {table.dtype(), x.shape()});
}

}  // namespace mlpk::ir
