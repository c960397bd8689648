// Between element types, and between scales.

#include "packager/import/tflite/quantized.h"

namespace mlpk::import::lite {
namespace {

void to_stored(Context& c) {
  if (!c.is_quantized()) {
    if (c.output_info().quantization.scales.empty()) c.output_affine();
    return c.output(c.real(0));
  }
  c.output(ops::requantize(c.builder(), centred(c, 0), to_output(c, {scale_ratio(c)})));
}

void to_reals(Context& c) { c.output(c.real(0)); }

// The reader has filled in the zeros.
void densify(Context& c) { c.output(c.input(0)); }

void cast(Context& c) { c.output(c.builder().cast(c.input(0), c.output_dtype())); }

void bitcast(Context& c) {
  if (byte_size(c.input(0).dtype()) != byte_size(c.output_dtype())) fail("its types must be of one size");
  c.output(c.builder().bitcast(c.input(0), c.output_dtype()));
}

}  // namespace

std::vector<Operator> conversion_operators() {
  return {
      Operator("BITCAST", bitcast).moves().limit("types of one size"),
      Operator("CAST", cast).options("Cast").moves(),
      Operator("DENSIFY", densify).moves(),
      Operator("DEQUANTIZE", to_reals).integers(),
      Operator("QUANTIZE", to_stored).integers(),
  };
}

}  // namespace mlpk::import::lite
