#include "packager/kernels/panels.h"

#include "formats/base/checked.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/expression.h"

namespace mlpk::kernels {
namespace {

bool is_in_words(const ir::StoredWeights& weights) {
  return weights.is_narrow() && weights.stored.dtype() != DType::F16;
}

Matrices by_columns(int64_t depth, int64_t columns) { return {1, 0, depth, 1, columns, depth}; }

}  // namespace

Dim panel_position(const Dim& column, const Dim& rows, int panel) {
  return floor_div(column, panel) * rows * panel + floor_mod(column, panel);
}

Panels::Panels(Kernel& kernel, const ir::StoredWeights& weights, const Matrices& layout,
               const std::string& name)
    : kernel_(kernel),
      weights_(weights),
      panel_(kernel.settings().target.panel),
      columns_(round_up(layout.columns, panel_)),
      steps_in_row_(is_in_words(weights) ? 32 / info(weights.stored.dtype()).bits : 1),
      rows_(ceil_div(layout.depth, steps_in_row_)) {
  const bool in_words = is_in_words(weights);
  kernel.require_room(checked_mul(checked_mul(layout.count, rows_),
                                  columns_ * (in_words ? 4 : byte_size(weights.stored.dtype()))));
  const Matrices stored = weights.transposed ? by_columns(layout.depth, layout.columns) : layout;
  packed_ = kernel.constant(name, weights.stored, [stored, in_words, panel = panel_](const Tensor& source) {
    return in_words ? pack_words(source, stored, panel) : pack_panels(source, stored, panel);
  });
  scale_ = parameter(weights.scale, layout, name + "_scales");
  zero_ = parameter(weights.zero, layout, name + "_zeros");
}

Panels::Parameter Panels::parameter(ir::Value value, const Matrices& layout, const std::string& name) const {
  if (!value || value.type().size() == 1) return {value};
  const bool has_blocks = value.type().size() != value.dim(weights_.transposed ? -2 : -1);
  Matrices own = layout;
  own.depth = has_blocks ? ceil_div(layout.depth, weights_.block) : 1;
  // The groups of a convolution lie side by side, and the matrices of a batch one after another.
  if (layout.stride >= layout.depth * layout.depth_stride)
    own.stride = has_blocks ? own.depth * layout.depth_stride : 0;
  if (layout.count > 1 && layout.columns < layout.depth_stride) own.stride = layout.stride;
  if (weights_.transposed) own = by_columns(own.depth, layout.columns);
  return {value,
          kernel_.constant(
              name, value,
              [own, panel = panel_](const Tensor& source) { return pack_panels(source, own, panel); }),
          own};
}

Panels::Columns Panels::open(const Dim& matrix, const Dim& column) const {
  const auto at = [&](const Expr& packed, int64_t rows) {
    return packed
               ? kernel_.code().let(
                     "right", offset(packed, matrix * rows * columns_ + panel_position(column, rows, panel_)))
               : Expr();
  };
  return {at(packed_, rows_), at(scale_.packed, scale_.layout.depth), at(zero_.packed, zero_.layout.depth)};
}

// With one lane, only floats have the form of a vector.
Expr Panels::load(const Expr& pointer, const Dim& row, bool as_vector) const {
  const int width = kernel_.width();
  return as_vector && width > 1 ? load_vector(offset(pointer, row * panel_), width, width)
                                : pointer[row * panel_];
}

Expr Panels::row(const Columns& columns, const Dim& number) const {
  return load(columns.elements, number, true);
}

Expr Panels::read(const Parameter& parameter, const Expr& pointer, const Dim& row, bool as_vector) const {
  const Dim block = parameter.layout.depth > 1 ? floor_div(row, weights_.block / steps_in_row_) : 0;
  const Expr value =
      pointer ? convert(load(pointer, block, as_vector), DType::F32)
              : kir::number(DType::F32, parameter.value ? uniform_constant(parameter.value).value() : 0);
  return as_vector && !value.type().is_vector() ? splat(value) : value;
}

Expr Panels::scales(const Columns& columns, const Dim& row, bool as_vector) const {
  return read(scale_, columns.scales, row, as_vector);
}

Expr Panels::zeros(const Columns& columns, const Dim& row, bool as_vector) const {
  return read(zero_, columns.zeros, row, as_vector);
}

Expr Panels::widened(const Columns& columns, const Dim& step, bool as_vector) const {
  if (as_vector && kernel_.width() == 1) return splat(widened(columns, step, false));
  const DType format = weights_.stored.dtype();
  const Dim row = floor_div(step, steps_in_row_);
  const Expr stored = load(columns.elements, row, as_vector);
  if (!is_in_words(weights_)) return convert(stored, DType::F32);

  const int bits = info(format).bits;
  const Dim k = step - row * steps_in_row_;
  const Dim first = bits >= 8 ? k * bits : floor_mod(k, 4) * 8 + floor_div(k, 4) * bits;
  const kir::Type::Form form = stored.type().form;
  if (format == DType::BF16)
    return kir::call({DType::F32, form}, as_vector ? "mlpk_vbfloat_in" : "mlpk_bfloat_in", {stored, first});

  Expr field =
      kir::call(stored.type(), as_vector ? "mlpk_vfield" : "mlpk_field", {stored, first, word(bits)});
  const int64_t middle = middle_of(format);
  if (!columns.zeros && (weights_.zero ? uniform_constant(weights_.zero) : 0) == static_cast<double>(middle))
    return convert(field, DType::F32) * scales(columns, row, as_vector);
  if (middle != 0) field = field + (as_vector ? splat(word(middle)) : word(middle));
  return (convert(field, DType::F32) - zeros(columns, row, as_vector)) * scales(columns, row, as_vector);
}

Expr table_element(Kernel& kernel, ir::Value table, const Dim& row, const Dim& column) {
  const Matrices layout{.depth = table.dim(1).upper(), .columns = table.dim(0).upper()};
  // A kernel may read several tables, and its names end in no digit.
  const auto& tables = kernel.call().tables;
  const std::string name = "table" + std::string(std::distance(tables.begin(), tables.find(table)), 's');
  const Panels panels(kernel, stored_rows(table).value(), layout, name);
  return panels.widened(panels.open(0, row), column, false);
}

}  // namespace mlpk::kernels
