// Copies the data, and combines the updates into it in order. A cache (plan/cache.h) is not copied: only what
// it has grown by is filled.
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/expression.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {
namespace {

class Scatter {
 public:
  explicit Scatter(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code()),
        op_(*kernel.anchor().as<ir::Scatter>()),
        data_(kernel.anchor().inputs[0]),
        updates_(kernel.anchor().inputs[1]),
        journal_(kernel.call().journal),
        result_(kernel.result()),
        before_(journal_ > 0 && data_.is<ir::Pad>() ? data_.input(0).shape() : data_.shape()) {}

  void write() const {
    ir::Shape rows = data_.shape();
    Index first(rows.size(), 0);
    for (size_t axis = 0; journal_ > 0 && axis < rows.size(); ++axis) {
      if (before_[axis] != rows[axis]) first[axis] = before_[axis];
      rows[axis] = rows[axis] - first[axis];
    }
    if (journal_ == 0 || before_ != data_.shape()) copy(first, rows);

    ir::Shape space = updates_.shape();
    const Dim length = plan::scatters_rows(kernel_.anchor()) ? std::exchange(space.back(), 1) : 1;
    code_.loops(space, [&](const Index& index) { update(index, length); });
  }

 private:
  // Writes `length` elements of a value along the last axis, from `from` on, to `to` on.
  void write_row(ir::Value value, const Index& from, const Index& to, const Dim& length,
                 ir::Reduction how) const {
    const bool is_row = length != 1 && result_.strides.back() == 1 && value.dtype() == DType::F32;
    const Simd simd(kernel_, value.dtype(),
                    is_row && how == ir::Reduction::Replace ? Simd::Mode::Any : Simd::Mode::Scalar);
    if (length == 1)
      return code_.assign(result_.at(to), combine(how, result_.at(to), kernel_.element(value, from)));
    simd.over(from.back(), length, value.dim(-1), 1, [&](const Block& block) {
      Index source = from;
      Index target = to;
      source.back() = block[0].first;
      target.back() = to.back() + source.back() - from.back();
      const Expr x = simd.read(value, source, block[0]);
      simd.store(result_.pointer, result_.offset(target), combine(how, result_.at(target), x),
                 block[0].count);
    });
  }

  void copy(const Index& first, ir::Shape rows) const {
    const Dim length = rows.empty() ? 1 : std::exchange(rows.back(), 1);
    code_.loops(rows, [&](Index index) {
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] + first[axis];
      write_row(data_, index, index, length, ir::Reduction::Replace);
    });
  }

  void update(const Index& index, const Dim& length) const {
    Index target;
    Expr exists = kir::boolean(true);
    Expr overwrites = kir::boolean(journal_ > 0);
    auto operand = kernel_.anchor().inputs.begin() + 2;
    for (int axis = 0; axis < data_.rank(); ++axis) {
      if (op_.follows[axis] != ir::kIndexed) {
        target.push_back(index[op_.follows[axis]]);
      } else {
        target.push_back(
            kernel_.checked_index(kernel_.element(*operand, stretched(index, *operand)), data_.dim(axis)));
        exists = both(exists, less(Expr(Dim(0)), data_.dim(axis)));
        ++operand;
      }
      if (before_[axis] != data_.dim(axis))
        overwrites = both(overwrites, less(Expr(target.back()), before_[axis]));
    }
    code_.when(exists, [&] {
      code_.when(overwrites, [&] {
        const int64_t size = byte_size(data_.dtype());
        kernel_.include("mlpk_journal.h");
        code_.run("mlpk_save",
                  {result_.pointer, Dim(journal_), result_.offset(target) * size, length * size});
      });
      write_row(updates_, index, target, length, op_.combine);
    });
  }

  Kernel& kernel_;
  kir::Builder& code_;
  const ir::Scatter& op_;
  ir::Value data_;
  ir::Value updates_;
  int64_t journal_;
  Strided result_;
  ir::Shape before_;  // of a cache, as the call found it
};

}  // namespace

void scatter(Kernel& kernel) { Scatter(kernel).write(); }

}  // namespace mlpk::kernels
