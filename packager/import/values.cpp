#include "packager/import/values.h"

#include <cmath>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::import {
namespace {

int64_t parse_size(std::string_view text, const std::string& what) {
  const int64_t size = parse_all<int64_t>(text).value_or(-1);
  if (size < 0 || size > kMaxExtent)
    fail("{} takes a whole number from 0 to {}, but has {}", what, kMaxExtent, quote(text));
  return size;
}

}  // namespace

SizeRange parse_range(std::string_view text, const std::string& what) {
  const size_t dots = text.find("..");
  const int64_t min = parse_size(text.substr(0, dots), what);
  if (dots == std::string_view::npos) return {min, min};
  const int64_t max = parse_size(text.substr(dots + 2), what);
  if (max < min) fail("{} has the empty range {}\n  did you mean {}..{}?", what, text, max, min);
  return {min, max};
}

std::string to_string(SizeRange range) {
  return range.min == range.max ? std::to_string(range.min) : fmt::format("{}..{}", range.min, range.max);
}

std::vector<SizeRange> parse_shape(std::string_view text, const std::string& input) {
  std::vector<SizeRange> shape;
  if (text.empty()) return shape;
  for (const std::string_view size : mlpk::split(text, "x,"))
    shape.push_back(parse_range(size, "each size in --shape for " + quote(input)));
  return shape;
}

std::optional<Tensor> parse_number(std::string_view text) {
  if (text == "true" || text == "false") text = text == "true" ? "1" : "0";
  if (const auto integer = parse_all<int64_t>(text)) return Tensor::from_bytes(DType::I64, {}, &*integer);
  const double real = parse_all<double>(text).value_or(NAN);
  return std::isfinite(real) ? std::optional(Tensor::from_bytes(DType::F64, {}, &real)) : std::nullopt;
}

Tensor converted(const Tensor& numbers, DType dtype) {
  if (numbers.dtype() == dtype) return numbers;
  Tensor result = Tensor::zeros(dtype, numbers.shape());
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double number = numbers.as_double(i);
    if (is_float(dtype) || is_float(numbers.dtype())) {
      result.set_double(i, number);
    } else {
      result.set_int(i, numbers.as_int(i));
    }
    const double stored = result.as_double(i);
    if (is_float(dtype) ? std::isfinite(stored) != std::isfinite(number) : stored != number)
      fail("{} cannot hold {}", name(dtype), number);
  }
  return result;
}

}  // namespace mlpk::import
