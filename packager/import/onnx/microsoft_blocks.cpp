// ONNX Runtime's operators on weights of 2, 4 or 8 bits that are quantised in blocks.
#include "formats/base/unsupported.h"
#include "formats/tensor/packed_integers.h"
#include "packager/import/onnx/context.h"
#include "packager/ir/operands.h"
#include "packager/ops/quantize.h"

namespace mlpk::import {
namespace {

// The first fields of each row of bytes. Those of a constant get a type of their own width.
Value unpacked(Context& c, Value packed, int64_t bits, const Shape& shape, const Dim& row_bytes) {
  Builder& b = c.builder();
  Shape bytes = shape;
  bytes.back() = row_bytes;
  const Value source = packed.is<ir::Reshape>() ? packed.input(0) : packed;
  Value fields = ops::unpack_bits(b, b.reshape(packed, bytes), bits);
  const auto* constant = source.as<ir::Constant>();
  if (const auto extents = ir::to_extents(fields.shape()); constant != nullptr && extents && bits < 8) {
    const DType dtype = bits == 4 ? DType::U4 : DType::U2;
    fields =
        b.constant(unpack_bits(constant->value.data<std::byte>(), static_cast<int>(bits), dtype, *extents),
                   constant->name);
  }
  return b.slice(fields, -1, 0, shape.back());
}

// Packed zero points, of which a row may end in unused fields; or else the middle of the range.
Value zero_points(Context& c, int index, int64_t bits, const Shape& shape) {
  Builder& b = c.builder();
  if (!c.has_input(index)) return b.scalar(DType::U8, static_cast<double>(1 << (bits - 1)));
  if (c.input(index).dtype() != DType::U8) return b.reshape(c.input(index), shape);
  return unpacked(c, c.input(index), bits, shape, ceil_div(shape.back() * bits, 8));
}

Value dequantized(Builder& b, Value stored, Value scales, Value zeros, int64_t block_size) {
  return ops::dequantize(b, stored, ops::in_blocks(b, scales, zeros, stored.shape(), -1, block_size));
}

void matmul_nbits(Context& c) {
  // The level that lets the activations be rounded to bytes. The others get float32.
  constexpr int64_t kByteAccuracy = 4;
  Builder& b = c.builder();
  if (c.has_input(4)) fail_unsupported("the input g_idx is not supported");
  if (c.flag_attr("weight_prepacked"))
    fail_unsupported("weights that are prepacked for a GPU are not supported");
  const int64_t depth = c.int_attr("K");
  const int64_t columns = c.int_attr("N");
  const int64_t bits = c.int_attr("bits", 4);
  const int64_t block_size = c.int_attr("block_size");
  if (block_size < 1) fail("block_size is {}; expected a positive one", block_size);
  if (bits != 2 && bits != 4 && bits != 8) fail("the weights have {} bits; expected 2, 4 or 8", bits);
  const Shape blocks = {columns, ceil_div(Dim(depth), block_size)};
  const Value stored =
      unpacked(c, c.input(1), bits, {columns, depth}, ceil_div(blocks[1] * block_size * bits, 8));
  const Value scales = b.reshape(c.input(2), blocks);
  const Value weights = dequantized(b, stored, scales, zero_points(c, 3, bits, blocks), block_size);

  Value x = c.input(0);
  const int64_t run = std::min(block_size, ir::kLongestRun);
  if (c.int_attr("accuracy_level", 0) == kByteAccuracy && 2 * run >= ir::kLongestRun && depth % run == 0) {
    b.require_eq(x.dim(-1), depth, "the input's last size and K");
    x = ops::round_in_runs(b, x, run);
  }
  const Value y = b.matmul(x, b.transpose(weights, {1, 0}));
  c.output(c.has_input(5) ? b.add(y, c.input(5, 1)) : y);
}

void gather_block_quantized(Context& c) {
  Builder& b = c.builder();
  Value table = c.input(0);
  const int axis = c.axis_attr("gather_axis", 0, table.rank());
  const int last = table.rank() - 1;
  if (c.axis_attr("quantize_axis", 1, table.rank()) != last || axis == last) {
    fail_unsupported("only blocks along the last axis, gathered along another, are supported");
  }
  const int64_t bits = c.int_attr("bits", 4);
  const Value scales = c.input(2, table.rank());
  Value zeros = c.optional_input(3);
  if (table.dtype() == DType::U8) {
    if (bits != 2 && bits != 4 && bits != 8) fail("the weights have {} bits; expected 2, 4 or 8", bits);
    Shape shape = table.shape();
    shape.back() = shape.back() * (8 / bits);
    table = unpacked(c, table, bits, shape, table.dim(-1));
    zeros = zero_points(c, 3, bits, scales.shape());
  }
  c.output(b.take(dequantized(b, table, scales, zeros, c.int_attr("block_size", 128)), c.input(1), axis));
}

}  // namespace

std::vector<Operator> microsoft_block_operators() {
  return {
      Operator("MatMulNBits", matmul_nbits).in(kMicrosoftDomain).limit("No g_idx or prepacked weights"),
      Operator("GatherBlockQuantized", gather_block_quantized)
          .in(kMicrosoftDomain)
          .limit("Blocks along the last axis only"),
  };
}

}  // namespace mlpk::import
