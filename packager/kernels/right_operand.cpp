#include "packager/kernels/right_operand.h"

#include "formats/base/checked.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/expression.h"
#include "packager/kernels/integer_vectors.h"

namespace mlpk::kernels {

Index operand_index(ir::Value operand, Index leading, const Dim& row, const Dim& column) {
  leading.resize(operand.rank() - 2, 0);
  return extended(stretched(leading, operand), {row, column});
}

RightMatrices right_matrices(const ir::Node& matmul, std::string name, const Pairing& pairing) {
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
          },
          pairing};
}

RightOperand::RightOperand(const Simd& simd, RightMatrices matrices, int vectors, Use use)
    : simd_(simd),
      kernel_(simd.kernel()),
      matrices_(std::move(matrices)),
      vectors_(vectors),
      block_columns_(int64_t{vectors} * simd.width()),
      whole_(use == Use::WholeMatrix) {
  const std::optional<ir::StoredWeights> weights = stored_weights(matrices_.value);
  if (weights) {
    panels_.emplace(kernel_, *weights, matrices_.layout, matrices_.name);
    widens_ = weights->is_narrow() && !matrices_.pairing;
  }
  // Many tiles share the widening of a block, unless memory is too scarce for the copy.
  const bool copies =
      weights ? widens_ && use != Use::Once && !kernel_.is_small()
              : use != Use::Once || matrices_.pairing || !matrices_.columns.is_constant() || !is_contiguous();
  if (copies)
    packed_ = kernel_.scratch("packed", simd.dtype(), whole_ ? blocks() * block_size() : block_size());
}

int64_t RightOperand::steps_together() const {
  const bool is_unrolled =
      widens_ && !packed_ && !kernel_.is_small() && !kernel_.settings().choices.optimize_size;
  return is_unrolled ? panels_.value().steps_in_row() : 1;
}

int64_t RightOperand::block_bytes() const {
  return panels_.value().panel_bytes() * block_columns_ / kernel_.settings().target.panel;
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
Dim RightOperand::block_size() const { return (matrices_.steps() + simd_.width()) * block_columns_; }
Dim RightOperand::packed_start(const Dim& number) const { return whole_ ? number * block_size() : 0; }

void RightOperand::prepare(const Index& batch, const Dim& number, const Block& block) const {
  if (!packed_) return;
  if (panels_) {
    widen(batch, number, std::ssize(block));
  } else if (is_transposed()) {
    pack_columns(batch, number, std::ssize(block));
  } else {
    pack_rows(batch, packed_start(number), block);
  }
}

void RightOperand::widen(const Index& batch, const Dim& number, int64_t vectors) const {
  kir::Builder& code = kernel_.code();
  const Reader reader = open_panels(batch, number, vectors);
  const auto step = [&](const Dim& k) {
    for (int v = 0; v < vectors; ++v)
      simd_.store(packed_, packed_start(number) + k * block_columns_ + v * simd_.width(), reader.load(v, k));
  };
  const int64_t together = panels_.value().steps_in_row();
  const Dim whole = floor_div(matrices_.depth, together);
  code.loop("word", whole, [&](const Dim& word) {
    for (int64_t k = 0; k < together; ++k) step(word * together + k);
  });
  code.loop("k", whole * together, matrices_.depth, 1, step);
}

Expr RightOperand::read_step(const Index& batch, const Dim& step, const Lanes& lanes) const {
  if (!matrices_.pairing) return read(batch, step, lanes);
  const auto halves = [&](const Dim& k) {
    return Pairing::halves(kernel_, matrices_.value, matrices_.index(batch, k, lanes.first), lanes);
  };
  const Expr even = halves(2 * step);
  const Expr odd = kernel_.code().variable("odd", splat(word(0)));
  kernel_.code().when(less(Expr(2 * step + 1), matrices_.depth),
                      [&] { kernel_.code().assign(odd, halves(2 * step + 1)); });
  return kir::call(kir::kVector, "mlpk_vpair", {even, odd});
}

void RightOperand::pack_rows(const Index& batch, const Dim& start, const Block& block) const {
  kir::Builder& code = kernel_.code();
  const bool floats = simd_.dtype() == DType::F32;
  code.loop("k", matrices_.steps(), [&](const Dim& k) {
    for (int64_t v = 0; v < std::ssize(block); ++v) {
      const Lanes& lanes = block[v];
      const Dim position = start + k * block_columns_ + v * simd_.width();
      if (!floats || lanes.count.lower() == 0) simd_.store(packed_, position, simd_.number(0));
      if (floats) {
        code.when(less(Expr(Dim(0)), lanes.count),
                  [&] { simd_.store(packed_, position, read_step(batch, k, lanes)); });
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
  code.loop("j", 0, vectors * width, width, [&](const Dim& j) {
    code.loop("k", 0, matrices_.steps(), width, [&](const Dim& k) {
      std::vector<Expr> square;
      for (int lane = 0; lane < width; ++lane) {
        const Dim wanted = ir::min(number * block_columns_ + j + lane, matrices_.columns - 1);
        const Dim column = code.index("column", wanted, 0, matrices_.columns.upper() - 1);
        square.push_back(matrices_.pairing.along(
            kernel_, matrices_.value, matrices_.depth, k,
            [&](const Dim& position) { return matrices_.index(batch, position, column); }));
      }
      square = simd_.transpose(std::move(square));
      for (int lane = 0; lane < width; ++lane)
        simd_.store(packed_, packed_start(number) + (k + lane) * block_columns_ + j, square[lane]);
    });
  });
}

RightOperand::Reader RightOperand::open_panels(const Index& batch, const Dim& number, int64_t vectors) const {
  const Panels& panels = panels_.value();
  std::vector<Panels::Columns> columns;
  for (int64_t v = 0; v < vectors; ++v)
    columns.push_back(panels.open(matrices_.matrix_of(batch), number * block_columns_ + v * simd_.width()));
  return {columns[0].elements, [this, &panels, columns](int v, const Dim& step) {
            if (widens_) return panels.widened(columns[v], step);
            if (matrices_.pairing) return retyped(panels.row(columns[v], step), DType::F32);
            return simd_.load(columns[v].elements, step * kernel_.settings().target.panel);
          }};
}

RightOperand::Reader RightOperand::open(const Index& batch, const Dim& number, const Block& block) const {
  if (panels_ && !packed_) return open_panels(batch, number, std::ssize(block));
  if (!packed_)
    return {{}, [this, batch, block](int v, const Dim& step) { return read(batch, step, block[v]); }};
  const Expr copy = kernel_.code().let("right", offset(packed_, packed_start(number)));
  return {panels_ ? open_panels(batch, number, 1).start : Expr(), [this, copy](int v, const Dim& step) {
            return simd_.load(copy, step * block_columns_ + v * simd_.width());
          }};
}

}  // namespace mlpk::kernels
