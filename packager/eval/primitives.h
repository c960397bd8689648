// The interpreter's function for each primitive that has results and no regions.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "formats/tensor/tensor.h"
#include "packager/ir/op.h"

namespace mlpk::eval {

// One run of a node: its operands, the symbols' values, and the type of its first result.
struct Call {
  std::span<const Tensor> inputs;
  std::span<const int64_t> symbols;
  DType dtype = DType::F32;
  Extents shape;

  Extents evaluate(std::span<const ir::Dim> dims) const;
  Tensor zeros() const { return Tensor::zeros(dtype, shape); }
};

// For each tap in row-major order, visits every pair of an input pixel and the output pixel that reads it
// through that tap. Pixels are numbered over [N, spatial...] of the call's first operand and its result.
void for_each_tap(const ir::Window& window, const Extents& taps, const Call& call,
                  const std::function<void(int64_t tap, int64_t input, int64_t output)>& visit);

// elementwise.cpp
Tensor compute(const ir::Elementwise& op, const Call& call);
Tensor compute(const ir::Cast& op, const Call& call);

// movement.cpp
Tensor broadcast(const Tensor& x, const Extents& shape);
Tensor compute(const ir::Transpose& op, const Call& call);
Tensor compute(const ir::Slice& op, const Call& call);
Tensor compute(const ir::Pad& op, const Call& call);
Tensor compute(const ir::Concat& op, const Call& call);
Tensor compute(const ir::Gather& op, const Call& call);
Tensor compute(const ir::Scatter& op, const Call& call);

// reduction.cpp
Tensor compute(const ir::Reduce& op, const Call& call);
Tensor compute(const ir::Scan& op, const Call& call);
Tensor compute(const ir::Pool& op, const Call& call);
Tensor compute(const ir::Softmax& op, const Call& call);
Tensor compute(const ir::Normalize& op, const Call& call);

// fourier.cpp
Tensor compute(const ir::Fourier& op, const Call& call);

// contraction.cpp
// If `transposed`, the right operand is given as [..., N, K].
Tensor compute(const ir::MatMul& op, const Call& call, bool transposed = false);
Tensor compute(const ir::Conv& op, const Call& call);

// quantized.cpp
Tensor compute(const ir::Quantize& op, const Call& call);
Tensor compute(const ir::Dequantize& op, const Call& call);
Tensor compute(const ir::Lookup& op, const Call& call);
Tensor compute(const ir::QuantizedConv& op, const Call& call);
Tensor compute(const ir::QuantizedAdd& op, const Call& call);

// selection.cpp
Tensor compute(const ir::ArgReduce& op, const Call& call);
Tensor compute(const ir::Sort& op, const Call& call);
std::vector<Tensor> compute(const ir::Compact& op, const Call& call);
Tensor compute(const ir::Suppress& op, const Call& call);
Tensor compute(const ir::TreeEnsemble& op, const Call& call);

}  // namespace mlpk::eval
