#include "packager/ops/ggml.h"

#include <map>

#include "formats/base/error.h"
#include "packager/ops/movement.h"

namespace mlpk::ops {
namespace {

// Reads the fields of all blocks at once. Each result is [blocks, n].
class Blocks {
 public:
  Blocks(Builder& builder, Value bytes) : b(builder), bytes_(bytes) {}

  Value bytes(int64_t at, int64_t count) const { return b.slice(bytes_, 1, at, count); }

  Value real(int64_t at, DType dtype = DType::F16) const {
    Value bits = b.scalar(DType::U32, 0);
    for (int64_t i = 0; i < byte_size(dtype); ++i)
      bits = b.add(bits, b.mul(b.cast(bytes(at + i, 1), DType::U32), static_cast<double>(1 << 8 * i)));
    return b.cast(b.bitcast(b.cast(bits, dtype == DType::F16 ? DType::U16 : DType::U32), dtype), DType::F32);
  }

  // Within each `run` bytes come first the lowest bits of all of them, and then the next.
  Value fields(int64_t at, int64_t count, int64_t bits, int64_t run) const {
    const Value runs = b.reshape(bytes(at, count), {bytes_.dim(0), count / run, 1, run});
    const Value shifts = b.cast(b.mul(b.iota(8 / bits, 0, 2), static_cast<double>(bits)), DType::U8);
    return flatten_from(b, b.apply(Fn::And, {b.apply(Fn::Shr, {runs, shifts}), (1 << bits) - 1.0}), 1);
  }

  Value join(Value low, Value high, int shift) const { return b.add(low, b.mul(high, 1 << shift)); }
  Value times(Value scale, Value counts, double less = 0) const {
    return b.mul(scale, b.sub(b.cast(counts, DType::F32), less));
  }
  Value looked_up(const Ints& table, Value codes) const {
    return b.take(b.constant(Tensor::from_ints(DType::I8, {std::ssize(table)}, table)), codes, 0);
  }

  Builder& b;

 private:
  Value bytes_;
};

// A weight is (code - zero) * scale + offset. A block has one scale and offset, or one for each of its equal
// parts.
struct Decoded {
  Value codes;
  double zero = 0;
  Value scales;
  Value offsets;
};

struct Format {
  int64_t elements = 0;
  int64_t bytes = 0;
  DType narrow = DType::U8;  // holds the codes
  Decoded (*decode)(const Blocks&) = nullptr;
};

Value nonlinear(const Blocks& x, Value codes) {
  return x.looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}

// Twice the values of float4.
Value doubled_float4(const Blocks& x, Value codes) {
  return x.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes);
}

Value five_bits(const Blocks& x, int64_t at) {
  return x.join(x.fields(at + 4, 16, 4, 16), x.fields(at, 4, 1, 1), 4);
}

Value signed_bytes(const Blocks& x, int64_t at, int64_t count) {
  return x.b.bitcast(x.bytes(at, count), DType::I8);
}

// Eight scales and eight minimums of 6 bits in 12 bytes. The last four of each have their high bits above the
// first.
Decoded with_six_bit_scales(const Blocks& x, Value codes) {
  Builder& b = x.b;
  const auto eight = [&](int64_t which) {
    const Value first = x.bytes(4 + 4 * which, 4);
    const Value low = b.slice(x.fields(12, 4, 4, 4), 1, 4 * which, 4);
    return b.concat({b.apply(Fn::And, {first, 63}), x.join(low, b.apply(Fn::Shr, {first, 6}), 4)}, 1);
  };
  return {codes, 0, x.times(x.real(0), eight(0)), b.unary(Fn::Neg, x.times(x.real(2), eight(1)))};
}

// Five digits in base 3 to a byte, as a fraction of 256.
Value trits(const Blocks& x, int64_t at, int64_t count, const Ints& powers) {
  Builder& b = x.b;
  const Value factors = b.constant(Tensor::from_ints(DType::U8, {std::ssize(powers), 1}, powers));
  const Value fractions = b.cast(b.mul(b.unsqueeze(x.bytes(at, count), 1), factors), DType::U16);
  return flatten_from(b, b.cast(b.div(b.mul(fractions, 3), 256), DType::U8), 1);
}

Decoded mxfp4(const Blocks& x) {
  const Value scales = x.b.apply(Fn::Pow, {2.0, x.b.sub(x.b.cast(x.bytes(0, 1), DType::F64), 128)});
  return {doubled_float4(x, x.fields(1, 16, 4, 16)), 0, x.b.cast(scales, DType::F32)};
}

// Its scales are float8 without a sign, and the code of NaN stands for 0.
Decoded nvfp4(const Blocks& x) {
  Builder& b = x.b;
  const Value bits = b.apply(Fn::And, {x.bytes(0, 4), 127});
  const Value scales = b.select(b.eq(bits, 127), 480.0, b.cast(b.bitcast(bits, DType::F8E4M3FN), DType::F32));
  return {doubled_float4(x, x.fields(4, 32, 4, 8)), 0,
          b.select(b.eq(x.bytes(0, 4), 127), 0.0, b.mul(scales, 0.5))};
}

const std::map<std::string, Format>& formats() {
  using enum DType;
  using X = const Blocks&;
  // clang-format off
  static const std::map<std::string, Format> kFormats = {
      {"q1_0", {128, 18, U2, [](X x) -> Decoded { return {x.b.mul(x.fields(2, 16, 1, 1), 2), 1, x.real(0)}; }}},
      {"q2_0", {64, 18, U2, [](X x) -> Decoded { return {x.fields(2, 16, 2, 1), 1, x.real(0)}; }}},
      {"q4_0", {32, 18, U4, [](X x) -> Decoded { return {x.fields(2, 16, 4, 16), 8, x.real(0)}; }}},
      {"q4_1", {32, 20, U4, [](X x) -> Decoded { return {x.fields(4, 16, 4, 16), 0, x.real(0), x.real(2)}; }}},
      {"q5_0", {32, 22, U8, [](X x) -> Decoded { return {five_bits(x, 2), 16, x.real(0)}; }}},
      {"q5_1", {32, 24, U8, [](X x) -> Decoded { return {five_bits(x, 4), 0, x.real(0), x.real(2)}; }}},
      {"q8_0", {32, 34, I8, [](X x) -> Decoded { return {signed_bytes(x, 2, 32), 0, x.real(0)}; }}},
      {"q8_1", {32, 36, I8, [](X x) -> Decoded { return {signed_bytes(x, 4, 32), 0, x.real(0)}; }}},
      {"q8_k", {256, 292, I8, [](X x) -> Decoded { return {signed_bytes(x, 4, 256), 0, x.real(0, F32)}; }}},
      {"q2_k", {256, 84, U2, [](X x) -> Decoded {
         const Value nibbles = x.fields(0, 16, 4, 16);
         return {x.fields(16, 64, 2, 32), 0, x.times(x.real(80), x.b.slice(nibbles, 1, 0, 16)),
                 x.b.unary(Fn::Neg, x.times(x.real(82), x.b.slice(nibbles, 1, 16, 16)))}; }}},
      {"q3_k", {256, 110, U4, [](X x) -> Decoded {
         return {x.join(x.fields(32, 64, 2, 32), x.fields(0, 32, 1, 32), 2), 4,
                 x.times(x.real(108), x.join(x.fields(96, 8, 4, 8), x.fields(104, 4, 2, 4), 4), 32)}; }}},
      {"q4_k", {256, 144, U4, [](X x) { return with_six_bit_scales(x, x.fields(16, 128, 4, 32)); }}},
      {"q5_k", {256, 176, U8, [](X x) {
         return with_six_bit_scales(x, x.join(x.fields(48, 128, 4, 32), x.fields(16, 32, 1, 32), 4)); }}},
      {"q6_k", {256, 210, U8, [](X x) -> Decoded {
         return {x.join(x.fields(0, 128, 4, 64), x.fields(128, 64, 2, 32), 4), 32,
                 x.times(x.real(208), signed_bytes(x, 192, 16))}; }}},
      {"iq4_nl", {32, 18, I8, [](X x) -> Decoded { return {nonlinear(x, x.fields(2, 16, 4, 16)), 0, x.real(0)}; }}},
      {"iq4_xs", {256, 136, I8, [](X x) -> Decoded {
         return {nonlinear(x, x.fields(8, 128, 4, 16)), 0,
                 x.times(x.real(0), x.join(x.fields(4, 4, 4, 1), x.fields(2, 2, 2, 1), 4), 32)}; }}},
      {"tq1_0", {256, 54, U2, [](X x) -> Decoded {
         const Ints powers = {1, 3, 9, 27, 81};
         return {x.b.concat({trits(x, 0, 32, powers), trits(x, 32, 16, powers), trits(x, 48, 4, {1, 3, 9, 27})}, 1),
                 1, x.real(52)}; }}},
      {"tq2_0", {256, 66, U2, [](X x) -> Decoded { return {x.fields(0, 64, 2, 32), 1, x.real(64)}; }}},
      {"mxfp4", {32, 17, I8, mxfp4}},
      {"nvfp4", {64, 36, I8, nvfp4}},
  };
  // clang-format on
  return kFormats;
}

}  // namespace

std::vector<std::string> ggml_formats() {
  return mapped<std::string>(formats(), [](const auto& entry) { return entry.first; });
}

Value dequantize_ggml(Builder& b, Value bytes, const std::string& format, const Ints& shape,
                      const std::function<Value(Value)>& fold) {
  const auto& [elements, block_bytes, narrow, decode] = formats().at(format);
  if (shape.empty() || shape.back() % elements != 0)
    fail("the last size of its shape must be a multiple of {}", elements);
  const int64_t count = element_count(shape) / elements;
  b.require_eq(bytes.dim(0), Dim(count) * block_bytes, "the bytes that it has and that its shape takes");
  if (count == 0) return b.full(DType::F32, ir::to_shape(shape), 0);
  const auto [codes, zero, scales, offsets] = decode(Blocks(b, b.reshape(bytes, {count, block_bytes})));

  Ints blocks(shape.size(), 1);
  blocks.back() = elements / scales.dim(1).upper();
  Shape parts = ir::to_shape(shape);
  parts.back() = shape.back() / blocks.back();
  const Value y =
      b.dequantize(fold(b.cast(b.reshape(codes, ir::to_shape(shape)), narrow)),
                   fold(b.reshape(scales, parts)), zero == 0 ? Value() : b.scalar(DType::U8, zero), blocks);
  return offsets ? b.add(y, repeat_elements(b, fold(b.reshape(offsets, parts)), y.rank() - 1, blocks.back()))
                 : y;
}

}  // namespace mlpk::ops
