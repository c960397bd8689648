// Operators whose data says which elements they read or write.

#include "packager/import/tflite/context.h"
#include "packager/ops/movement.h"
#include "packager/ops/selection.h"

namespace mlpk::import::lite {
namespace {

void gather(Context& c) {
  Builder& b = c.builder();
  const Value data = c.input(0);
  Value indices = c.input(1);
  if (byte_size(indices.dtype()) < 4) indices = b.cast(indices, DType::I32);
  const int axis = ir::normalize_axis(c.options().integer("axis"), data.rank());
  int batch = c.options().integer("batch_dims");
  if (batch < 0) batch += indices.rank();
  if (batch < 0 || batch > axis || batch > indices.rank()) fail("its batch_dims does not fit its inputs");

  c.output(b.take(data, indices, axis, batch));
}

void gather_nd(Context& c) { c.output(ops::gather_nd(c.builder(), c.input(0), c.input(1), 0)); }

// (indices, table). Of a quantised table with one scale, only the rows that are read are dequantised.
void embedding_lookup(Context& c) {
  Builder& b = c.builder();
  const tflite::Quantization& quantization = c.input_info(1).quantization;
  const bool is_hybrid = is_float(c.output_dtype()) && !quantization.scales.empty();
  c.output(b.take(is_hybrid ? c.real_weights(1) : c.input(1), c.input(0, 1), 0));
}

// (indices, updates, shape)
void scatter_nd(Context& c) {
  Builder& b = c.builder();
  const Shape shape = c.sizes(2);
  for (const Dim& size : shape) b.require_le(0, size, "zero and a size");
  c.output(ops::scatter_nd(b, b.full(c.input(1).dtype(), shape, 0), c.input(0), c.input(1), Reduction::Sum));
}

// (indices, depth, on, off)
void one_hot(Context& c) {
  Builder& b = c.builder();
  const int rank = c.input(0).rank() + 1;
  const int axis = ir::normalize_axis(c.options().integer("axis"), rank);
  const Value indices = b.unsqueeze(b.cast(c.input(0), DType::I64), axis);
  c.output(b.select(b.eq(indices, b.iota(max(c.size(1), 0), axis, rank)), c.input(2, 0), c.input(3, 0)));
}

void where(Context& c) {
  c.output(c.builder().transpose(ops::nonzero_coordinates(c.builder(), c.input(0)), {1, 0}));
}

}  // namespace

std::vector<Operator> indexing_operators() {
  return {
      Operator("EMBEDDING_LOOKUP", embedding_lookup).moves(),
      Operator("GATHER", gather).options("Gather").moves(),
      Operator("GATHER_ND", gather_nd).moves(),
      Operator("ONE_HOT", one_hot).options("OneHot").moves().known("depth"),
      Operator("SCATTER_ND", scatter_nd).moves().known("shape"),
      Operator("WHERE", where).moves(),
  };
}

}  // namespace mlpk::import::lite
