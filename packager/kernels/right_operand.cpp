#include "packager/kernels/right_operand.h"

#include "formats/base/checked.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/transposed_weights.h"

namespace mlpk::kernels {

Index operand_index(ir::Value operand, Index leading, const Dim& row, const Dim& column) {
  leading.resize(operand.rank() - 2, 0);
  for (int axis = 0; axis < operand.rank() - 2; ++axis) {
    if (operand.dim(axis) == 1) leading[axis] = 0;
  }
  leading.insert(leading.end(), {row, column});
  return leading;
}

RightMatrices right_matrices(const ir::Node& matmul, std::string name) {
  const ir::Value b = matmul.inputs[1];
  const auto leading = std::span(b.shape()).first(b.rank() - 2);
  const int64_t depth = b.dim(-2).upper();
  const int64_t columns = b.dim(-1).upper();
  return {b,
          std::move(name),
          b.dim(-2),
          b.dim(-1),
          [b](const Index& batch, const Dim& step, const Dim& column) {
            return operand_index(b, batch, step, column);
          },
          {ir::product(leading).upper(), depth * columns, depth, columns, columns},
          [b, leading](const Index& batch) {
            const Index index = operand_index(b, batch, 0, 0);
            return flatten(std::span(index).first(leading.size()), leading);
          }};
}

bool is_weights(const Kernel& kernel, const RightMatrices& matrices) {
  return matrices.value.is<ir::Constant>() ||
         (transposed_weights(kernel, matrices.value) && matrices.layout.count == 1);
}

RightOperand::RightOperand(const Simd& simd, RightMatrices matrices, int vectors, Use use)
    : simd_(simd),
      kernel_(simd.kernel()),
      matrices_(std::move(matrices)),
      vectors_(vectors),
      block_columns_(int64_t{vectors} * simd.width()),
      constant_(is_weights(kernel_, matrices_)),
      whole_(use == Use::WholeMatrix) {
  const int panel = kernel_.settings().target.panel;
  if (const ir::Value source = transposed_weights(kernel_, matrices_.value); source && constant_) {
    packed_ = kernel_.constant(matrices_.name, source,
                               [panel](const Tensor& matrix) { return pack_transposed(matrix, panel); });
  } else if (constant_) {
    const Matrices& stored = matrices_.layout;
    kernel_.require_room(checked_mul(checked_mul(stored.count, stored.depth),
                                     round_up(stored.columns, panel) * byte_size(matrices_.value.dtype())));
    packed_ = kernel_.constant(matrices_.name, matrices_.value,
                               [layout = matrices_.layout, panel](const Tensor& source) {
                                 return pack_panels(source, layout, panel);
                               });
  } else if (use != Use::Once || !matrices_.columns.is_constant() || !is_contiguous()) {
    packed_ = kernel_.scratch("packed", simd.dtype(), whole_ ? blocks() * block_size() : block_size());
  }
}

void RightOperand::at_block(const Dim& number, const Simd::BlockBody& body) const {
  for_column_block(simd_, matrices_.columns, vectors_, number, body);
}

Expr RightOperand::read(const Index& batch, const Dim& step, const Lanes& lanes) const {
  return simd_.read(matrices_.value, matrices_.index(batch, step, lanes.first), lanes);
}

bool RightOperand::is_contiguous() const {
  return simd_.dtype() == DType::F32 &&
         simd_.is_regular(matrices_.columns, [&](const Lanes& lanes) { read({0}, 0, lanes); });
}

bool RightOperand::is_transposed() const {
  return simd_.dtype() == DType::F32 && simd_.width() > 1 && 2 * matrices_.depth.upper() >= simd_.width() &&
         !is_contiguous() && simd_.is_regular(matrices_.depth, [&](const Lanes& lanes) {
           simd_.read(matrices_.value, matrices_.index({0}, lanes.first, 0), lanes);
         });
}

// A block in scratch is [depth][block's columns], with room for a square of vectors to overhang.
Dim RightOperand::block_size() const { return (matrices_.depth + simd_.width()) * block_columns_; }
Dim RightOperand::packed_start(const Dim& number) const { return whole_ ? number * block_size() : 0; }

void RightOperand::prepare(const Index& batch, const Dim& number, const Block& block) const {
  if (constant_ || !packed_) return;
  if (is_transposed()) {
    pack_columns(batch, number, std::ssize(block));
  } else {
    pack_rows(batch, packed_start(number), block);
  }
}

void RightOperand::pack_rows(const Index& batch, const Dim& start, const Block& block) const {
  kir::Builder& code = kernel_.code();
  const bool floats = simd_.dtype() == DType::F32;
  code.loop("k", matrices_.depth, [&](const Dim& k) {
    for (int64_t v = 0; v < std::ssize(block); ++v) {
      const Lanes& lanes = block[v];
      const Dim position = start + k * block_columns_ + v * simd_.width();
      if (!floats || lanes.count.lower() == 0) simd_.store(packed_, position, simd_.number(0));
      if (floats) {
        code.when(less(Expr(Dim(0)), lanes.count),
                  [&] { simd_.store(packed_, position, read(batch, k, lanes)); });
        continue;
      }
      code.loop("j", lanes.count, [&](const Dim& j) {
        const Expr element = kernel_.element(matrices_.value, matrices_.index(batch, k, lanes.first + j));
        code.assign(packed_[position + j], convert(element, simd_.dtype()));
      });
    }
  });
}

// Reads squares along the depth, and turns them. Columns past the last repeat it.
void RightOperand::pack_columns(const Index& batch, const Dim& number, int64_t vectors) const {
  kir::Builder& code = kernel_.code();
  const int width = simd_.width();
  const Dim& depth = matrices_.depth;
  code.loop("j", 0, vectors * width, width, [&](const Dim& j) {
    code.loop("k", 0, depth, width, [&](const Dim& k) {
      const Lanes steps =
          kernel_.lanes(k, floor_mod(depth, width) == 0 ? Dim(width) : ir::min(depth - k, width), depth);
      std::vector<Expr> square;
      for (int lane = 0; lane < width; ++lane) {
        const Dim wanted = ir::min(number * block_columns_ + j + lane, matrices_.columns - 1);
        const Dim column = code.index("column", wanted, 0, matrices_.columns.upper() - 1);
        square.push_back(simd_.read(matrices_.value, matrices_.index(batch, steps.first, column), steps));
      }
      square = simd_.transpose(std::move(square));
      for (int lane = 0; lane < width; ++lane)
        simd_.store(packed_, packed_start(number) + (k + lane) * block_columns_ + j, square[lane]);
    });
  });
}

RightOperand::Reader RightOperand::open(const Index& batch, const Dim& number, const Block& block) const {
  if (!packed_)
    return {{}, [this, batch, block](int v, const Dim& step) { return read(batch, step, block[v]); }};
  const int panel = kernel_.settings().target.panel;
  std::vector<Expr> pointers;
  for (int64_t v = 0; v < std::ssize(block); ++v) {
    Dim position = packed_start(number) + v * simd_.width();
    if (constant_) {
      const Dim matrix =
          matrices_.matrix_of(batch) * matrices_.depth * round_up(matrices_.layout.columns, panel);
      position = matrix + panel_position(number * block_columns_ + v * simd_.width(), matrices_.depth, panel);
    }
    pointers.push_back(kernel_.code().let("right", offset(packed_, position)));
  }
  const int64_t stride = constant_ ? panel : block_columns_;
  return {pointers[0], [this, pointers, stride](int v, const Dim& step) {
            return simd_.load(pointers[v], step * stride);
          }};
}

}  // namespace mlpk::kernels
