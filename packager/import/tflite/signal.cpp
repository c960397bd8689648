// Spectra. A complex tensor is f32 with a last axis of the real and the imaginary part.

#include "packager/import/tflite/context.h"
#include "packager/ops/fourier.h"

namespace mlpk::import::lite {
namespace {

void real_fourier_2d(Context& c) {
  Builder& b = c.builder();
  const Shape lengths = c.sizes(1, 2);
  const Value x = c.real(0);
  if (x.rank() < 2 || !known_le(1, min(lengths[0], lengths[1])))
    fail("it needs two axes, and a positive length for each");
  if (c.output_info().type != tflite::kComplex64) fail("its output must be complex64");
  const Value rows = ops::fourier_transform(b, b.unsqueeze(x, -1),
                                            {.axis = x.rank() - 1, .length = lengths[1], .onesided = true});
  if (lengths[0] == 1 && x.dim(-2) == 1) return c.output(rows);
  c.output(ops::fourier_transform(b, rows, {.axis = x.rank() - 2, .length = lengths[0]}));
}

Value component(const Context& c, int index) {
  if (c.input_info(0).type != tflite::kComplex64) fail("its input must be complex64");
  const int last = ir::normalize_axis(-1, c.input(0).rank());
  return c.builder().squeeze(c.builder().slice(c.input(0), last, index, 1), last);
}

template <int kIndex>
void part(Context& c) {
  c.output(component(c, kIndex));
}

void magnitude(Context& c) {
  Builder& b = c.builder();
  const auto square = [&](Value x) { return b.mul(x, x); };
  c.output(b.unary(Fn::Sqrt, b.apply(Fn::Add, {square(component(c, 0)), square(component(c, 1))})));
}

}  // namespace

std::vector<Operator> signal_operators() {
  return {
      Operator("COMPLEX_ABS", magnitude).complex(),
      Operator("IMAG", part<1>).complex(),
      Operator("REAL", part<0>).complex(),
      Operator("RFFT2D", real_fourier_2d).complex().known("lengths"),
  };
}

}  // namespace mlpk::import::lite
