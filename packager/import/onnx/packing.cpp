// Codes of a few bits, packed into words.
#include <bit>

#include "formats/base/checked.h"
#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/context.h"
#include "packager/ops/ggml.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

// A group of digits is one number, of `width` bits.
struct Code {
  int64_t radix = 2;
  Ints powers;  // of each digit
  int64_t width = 0;
};

Code read_code(Context& c) {
  const bool has_bits = c.has_attr("bits");
  const int64_t bits = has_bits ? c.int_attr("bits") : 1;
  if (bits < 1 || bits > 8) fail("bits is {}; expected 1 to 8", bits);
  Code code = {has_bits ? int64_t{1} << bits : c.int_attr("radix")};
  const int64_t digits = has_bits ? 1 : c.int_attr("group_size");
  if (code.radix < 2 || code.radix > 256 || digits < 1)
    fail("it needs a radix of 2 to 256, and a positive group_size");
  int64_t values = 1;
  for (; std::ssize(code.powers) < digits; values = checked_mul(values, code.radix))
    code.powers.push_back(values);
  code.width = std::bit_width(static_cast<uint64_t>(values - 1));
  return code;
}

Ints powers_of_two(int64_t count) {
  Ints powers;
  for (int64_t i = 0; i < count; ++i) powers.push_back(int64_t{1} << i);
  return powers;
}

// Along the last axis, the lowest digit first.
Value to_digits(Builder& b, Value numbers, const Ints& powers, int64_t radix) {
  const Value shifted = b.div(b.unsqueeze(b.cast(numbers, DType::I64), -1), b.ints(powers));
  return ops::flatten_from(b, b.apply(Fn::Rem, {shifted, static_cast<double>(radix)}), numbers.rank() - 1);
}

// `count` numbers, from digits that are cut or filled up with zeros.
Value from_digits(Builder& b, Value digits, const Ints& powers, const Dim& count) {
  const Dim missing = count * std::ssize(powers) - digits.dim(-1);
  Shape shape = digits.shape();
  shape.back() = count;
  shape.emplace_back(std::ssize(powers));
  const Value groups = b.reshape(ops::pad_with(b, b.cast(digits, DType::I64), -1, 0, missing), shape);
  return b.reduce(Reduction::Sum, b.mul(groups, b.ints(powers)), {-1}, false);
}

int64_t word_bits(DType dtype) {
  if (dtype != DType::U8 && dtype != DType::U32) fail("its words must be u8 or u32, but are {}", name(dtype));
  return info(dtype).bits;
}

void pack(Context& c) {
  Builder& b = c.builder();
  const Code code = read_code(c);
  const int axis = c.axis_attr("axis", -1, c.input(0).rank());
  const DType dtype = c.dtype_attr("output_type", DType::U8);
  const Value digits = b.move_axis(c.input(0), axis, -1);
  const Value groups = from_digits(b, digits, code.powers, ceil_div(digits.dim(-1), std::ssize(code.powers)));
  const Value bits = to_digits(b, groups, powers_of_two(code.width), 2);
  const Value words =
      from_digits(b, bits, powers_of_two(word_bits(dtype)), ceil_div(bits.dim(-1), word_bits(dtype)));
  c.output(b.move_axis(b.cast(words, dtype), -1, axis));
}

void unpack(Context& c) {
  Builder& b = c.builder();
  const Code code = read_code(c);
  const int axis = c.axis_attr("axis", -1, c.input(0).rank());
  const Value words = b.move_axis(c.input(0), axis, -1);
  const int64_t width = word_bits(words.dtype());
  const Dim count = c.size(1);
  const Dim groups = ceil_div(count, std::ssize(code.powers));
  b.require_eq(words.dim(-1), ceil_div(groups * code.width, width),
               "the words that it has and that its count takes");
  const Value numbers =
      from_digits(b, to_digits(b, words, powers_of_two(width), 2), powers_of_two(code.width), groups);
  c.output(b.move_axis(
      b.cast(b.slice(to_digits(b, numbers, code.powers, code.radix), -1, 0, count), DType::U8), -1, axis));
}

void dequantize_packed(Context& c) {
  constexpr std::string_view kPrefix = "gguf:";
  Builder& b = c.builder();
  const std::string format = c.string_attr("format");
  if (!format.starts_with(kPrefix) || !contains(ops::ggml_formats(), format.substr(kPrefix.size())))
    fail_unsupported("the format {} is not supported{}", quote(format),
                     list_line("formats of gguf", ops::ggml_formats()));
  if (c.input(0, 1).dtype() != DType::U8)
    fail("its input must be bytes, but is {}", to_string(c.input(0).type()));
  const auto fold = [&](Value value) {
    const std::optional<Tensor> tensor = c.known().constant(value);
    return tensor ? b.constant(*tensor, c.input_name(0)) : value;
  };
  const Value y =
      ops::dequantize_ggml(b, c.input(0), format.substr(kPrefix.size()), c.ints_attr("shape"), fold);
  const DType dtype = c.dtype_attr("output_dtype", DType::F32);
  c.output(is_storage_only(dtype) ? b.narrow(y, dtype) : b.cast(y, dtype));
}

}  // namespace

std::vector<Operator> packing_operators() {
  return {
      Operator("DequantizePacked", dequantize_packed)
          .since(29)
          .limit("not the formats iq1, iq2 and iq3, which need codebooks"),
      Operator("Pack", pack).since(29),
      Operator("Unpack", unpack).since(29).known_inputs({{1, "count"}}),
  };
}

}  // namespace mlpk::import
