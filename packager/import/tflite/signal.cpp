// Spectra. A complex tensor is f32 with a last axis of the real and the imaginary part. The Signal operators
// have those two in turns along their last axis.
#include <bit>

#include "packager/import/tflite/micro_signal.h"
#include "packager/ops/fourier.h"
#include "packager/ops/stepwise_fourier.h"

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

int64_t transform_length(const Context& c) {
  const int64_t length = Settings(c.node()).within("fft_length", 4, Settings::kMostCount);
  if (!std::has_single_bit(static_cast<uint64_t>(length)))
    fail("its fft_length is {}; expected a power of two", length);
  return length;
}

Dim rows_of(Value x) { return ir::product(std::span(x.shape()).first(x.rank() - 1)); }

void output_like(Context& c, Value result, const Dim& last) {
  Shape shape = c.input(0).shape();
  shape.back() = last;
  c.output(c.builder().reshape(result, shape));
}

void signal_fourier(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::I16, DType::I32, DType::F32});
  const int64_t length = transform_length(c);
  b.require_le(x.dim(-1), length, "a frame and the transform's length");
  const Value frames = b.pad(b.reshape(x, {rows_of(x), x.dim(-1)}), {0, 0}, {0, length - x.dim(-1)}, 0.0);
  output_like(c, ops::stepwise_real_fourier(b, frames), length + 2);
}

void signal_inverse_fourier(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::I16, DType::I32, DType::F32});
  const int64_t length = transform_length(c);
  const Value frames = ops::stepwise_inverse_real_fourier(b, b.reshape(x, {rows_of(x), length / 2 + 1, 2}));
  output_like(c, is_float(x.dtype()) ? b.div(frames, static_cast<double>(length)) : frames, length);
}

// The reference keeps its largest magnitude in 16 bits. -32768 turns that negative, and the order then
// matters.
Value largest_magnitude(Builder& b, Value samples) {
  const Value x = b.cast(samples, DType::I32);
  const Value largest = b.reduce(ir::Reduction::Max, b.unary(Fn::Abs, x), {0}, false);
  const auto in_order = [&](const Values& /*none*/) {
    return b.repeat(x.dim(0), {b.scalar(DType::I32, 0)}, [&](const Values& step) {
      const Value next = b.cast(b.take(samples, step[0], 0), DType::I32);
      const Value most = b.select(b.gt(next, step[1]), next, b.max(b.unary(Fn::Neg, next), step[1]));
      return Values{b.cast(b.cast(most, DType::I16), DType::I32)};
    });
  };
  return b.if_else(b.gt(largest, INT16_MAX), b.region({}, in_order),
                   b.region({}, [&](const Values&) { return Values{largest}; }))[0];
}

void auto_scale(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::I16});
  const Value largest = b.cast(largest_magnitude(b, b.flatten(x)), DType::U32);
  const Value bits =
      b.select(b.eq(largest, 0.0), 0.0, b.max(b.sub(15.0, b.cast(bit_length(b, largest), DType::I32)), 0.0));
  c.output(shifted_left(b, x, b.cast(bits, DType::I16)));
  c.output(bits, 1);
}

// The reference leaves the other bins unwritten.
void energy(Context& c) {
  Builder& b = c.builder();
  const Settings settings(c.node());
  const Value x = b.flatten(signal_input(c, 0, {DType::I16}));
  const Dim bins = floor_div(x.dim(0), 2);
  const int64_t end = settings.within("end_index", 0, bins.lower());
  const int64_t start = settings.within("start_index", 0, end);
  const auto square = [&](int64_t part) {
    const Value wide = b.cast(b.slice(x, 0, 2 * start + part, end - start, 2), DType::U32);
    return b.mul(wide, wide);
  };
  c.output(b.pad(b.apply(Fn::Add, {square(0), square(1)}), {start}, {bins - end}, 0.0));
}

}  // namespace

std::vector<Operator> signal_operators() {
  return {
      Operator("COMPLEX_ABS", magnitude).complex(),
      Operator("IMAG", part<1>).complex(),
      Operator("REAL", part<0>).complex(),
      Operator("RFFT2D", real_fourier_2d).complex().known("lengths"),
      Operator("SignalEnergy", energy).moves(),
      Operator("SignalFftAutoScale", auto_scale).moves(),
      Operator("SignalIrfft", signal_inverse_fourier).moves().limit("a length that is a power of two"),
      Operator("SignalRfft", signal_fourier).moves().limit("a length that is a power of two"),
  };
}

}  // namespace mlpk::import::lite
