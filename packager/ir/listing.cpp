#include "packager/ir/listing.h"

namespace mlpk::ir {

manifest::Port listed(const Port& port) {
  manifest::Port result{.name = port.name, .dtype = port.type.dtype, .labels = port.labels};
  if (port.quantization) result.quantization = {port.quantization->scale, port.quantization->zero};
  if (port.preprocessing != spec::Preprocessing{}) result.preprocessing = port.preprocessing;
  result.row_axis = port.row_axis;
  if (port.stream) result.stream = {port.stream->axis, port.stream->delay};
  if (port.role == Role::Text) result.text = manifest::TextPart::Spans;
  if (port.role == Role::TextBytes) result.text = manifest::TextPart::Bytes;
  if (port.role == Role::Utf8) result.text = manifest::TextPart::Whole;
  result.picture = port.role == Role::Picture;
  result.fallback = port.fallback;
  for (const Dim& dim : port.type.shape) {
    if (dim.is_constant()) {
      result.shape.emplace_back(dim.constant_term());
    } else if (const std::optional<Symbol> symbol = dim.as_symbol()) {
      result.shape.emplace_back(symbol->name);
    } else {
      result.shape.emplace_back(to_string(dim));
    }
    result.max_shape.push_back(dim.upper());
  }
  return result;
}

}  // namespace mlpk::ir
