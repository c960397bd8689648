#include <numbers>

#include "packager/import/onnx/context.h"
#include "packager/ops/fourier.h"
#include "packager/ops/sample.h"

namespace mlpk::import {

namespace {

void dft(Context& c) {
  const Value x = c.input(0);
  int64_t axis = -2;
  if (c.opset() < 20) axis = c.int_attr("axis", 1);
  if (c.has_input(2)) axis = c.constant_int(2);
  ops::Fourier fourier = {.axis = ir::normalize_axis(axis, x.rank()),
                          .inverse = c.flag_attr("inverse"),
                          .onesided = c.flag_attr("onesided")};
  const Dim& given = x.dim(fourier.axis);
  fourier.length = fourier.inverse && fourier.onesided ? (given - 1) * 2 : given;
  if (c.has_input(1)) fourier.length = c.size(1);
  c.output(ops::fourier_transform(c.builder(), x, fourier));
}

void stft(Context& c) {
  Builder& b = c.builder();
  // PyTorch leaves out the last axis of a real signal.
  const Value signal = c.input(0).rank() == 2 ? b.unsqueeze(c.input(0), 2) : c.input(0, 3);
  const Dim step = c.size(1);
  Dim length = c.has_input(2) ? c.input(2, 1).dim(0) : signal.dim(1);
  if (c.has_input(3)) length = c.size(3);
  b.require_le(1, step, "one and frame_step");
  b.require_le(1, length, "one and the frame's length");
  b.require_le(length, signal.dim(1), "the lengths of a frame and the signal");

  const Value frame_numbers = b.iota(floor_div(signal.dim(1) - length, step) + 1, 0, 2);
  const Value starts = b.mul(frame_numbers, b.size(step));
  Value frames = b.take(signal, b.add(starts, b.iota(length)), 1);
  if (c.has_input(2)) frames = b.mul(frames, b.reshape(c.input(2), {length, 1}));
  c.output(ops::fourier_transform(b, frames,
                                  {.axis = 2, .length = length, .onesided = c.flag_attr("onesided", true)}));
}

// The sum of weights[k] * cos(k * angle), over one turn.
void cosine_window(Context& c, const std::vector<double>& weights) {
  Builder& b = c.builder();
  const Dim size = c.size(0);
  const Value period = ops::real_size(b, c.flag_attr("periodic", true) ? size : size - 1, DType::F64);
  const Value turns = b.div(b.cast(b.iota(size), DType::F64), period);
  Value window = b.scalar(DType::F64, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) {
    const Value angle = b.mul(turns, 2 * std::numbers::pi * static_cast<double>(k));
    window = b.add(window, b.mul(b.unary(Fn::Cos, angle), weights[k]));
  }
  c.output(b.cast(window, c.dtype_attr("output_datatype", DType::F32)));
}

void hann_window(Context& c) { cosine_window(c, {0.5, -0.5}); }
void hamming_window(Context& c) {
  if (c.opset() < 29) return cosine_window(c, {25.0 / 46, -21.0 / 46});
  cosine_window(c, {c.float_attr("alpha", 0.54F), -c.float_attr("beta", 0.46F)});
}

void blackman_window(Context& c) { cosine_window(c, {0.42, -0.5, 0.08}); }

// Triangles whose corners are evenly spaced in log(1 + hertz / 700), each rounded down to a whole bin.
void mel_weight_matrix(Context& c) {
  constexpr double kBreakHertz = 700;
  Builder& b = c.builder();
  const Dim bands = c.size(0);
  const Dim length = c.size(1);
  const auto number = [&](int index) { return b.reshape(b.cast(c.input(index), DType::F64), {}); };
  const Value low = b.unary(Fn::Log1p, b.div(number(3), kBreakHertz));
  const Value high = b.unary(Fn::Log1p, b.div(number(4), kBreakHertz));
  const Value spacing = b.div(b.sub(high, low), ops::real_size(b, bands + 2, DType::F64));
  const Value pitches = b.add(b.mul(b.cast(b.iota(bands + 2), DType::F64), spacing), low);
  const Value hertz = b.mul(b.unary(Fn::Expm1, pitches), kBreakHertz);
  const Value scaled = b.mul(hertz, ops::real_size(b, length + 1, DType::F64));
  const Value corners = b.unary(Fn::Floor, b.div(scaled, number(2)));

  // Each side is at least one bin wide, so a triangle whose corners coincide still has its peak.
  const Value peaks = b.slice(corners, 0, 1, bands);
  const Value rise = b.max(b.sub(peaks, b.slice(corners, 0, 0, bands)), 1.0);
  const Value fall = b.max(b.sub(b.slice(corners, 0, 2, bands), peaks), 1.0);
  const Value offsets = b.sub(b.cast(b.iota(floor_div(length, 2) + 1, 0, 2), DType::F64), peaks);
  const Value side = b.select(b.lt(offsets, 0.0), rise, fall);
  const Value weights = b.max(b.sub(1.0, b.div(b.unary(Fn::Abs, offsets), side)), 0.0);
  c.output(b.cast(weights, c.dtype_attr("output_datatype", DType::F32)));
}

}  // namespace

std::vector<Operator> signal_operators() {
  return {
      Operator("DFT", dft).since(17).until(19).known_inputs({{1, "dft_length"}}),
      Operator("DFT", dft).since(20).known_inputs({{1, "dft_length"}, {2, "axis"}}),
      Operator("STFT", stft).since(17).known_inputs({{1, "frame_step"}, {3, "frame_length"}}),
      Operator("HannWindow", hann_window).since(17).known_inputs({{0, "size"}}),
      Operator("HammingWindow", hamming_window).since(17).known_inputs({{0, "size"}}),
      Operator("BlackmanWindow", blackman_window).since(17).known_inputs({{0, "size"}}),
      Operator("MelWeightMatrix", mel_weight_matrix)
          .since(17)
          .known_inputs({{0, "num_mel_bins"}, {1, "dft_length"}})
          .type_sensitive(),
  };
}

}  // namespace mlpk::import
