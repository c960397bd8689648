#include "packager/import/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::import {
namespace {

template <class Number>
bool parse_all(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

int64_t parse_size(std::string_view text, const std::string& what) {
  int64_t size = 0;
  if (!parse_all(text, size) || size < 0 || size > kMaxExtent)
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
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of("x,", start), text.size());
    shape.push_back(parse_range(text.substr(start, end - start), "each size in --shape for " + quote(input)));
    start = end + 1;
  }
  return shape;
}

std::optional<Tensor> parse_number(std::string_view text) {
  int64_t integer = text == "true" ? 1 : 0;
  if (text == "true" || text == "false" || parse_all(text, integer))
    return Tensor::from_bytes(DType::I64, {}, &integer);
  double real = 0;
  if (parse_all(text, real) && std::isfinite(real)) return Tensor::from_bytes(DType::F64, {}, &real);
  return std::nullopt;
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
