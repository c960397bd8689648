// Numbers as people write them in text.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/tensor/tensor.h"

namespace mlpk {

struct Number {
  double real = 0;
  std::optional<int64_t> whole;  // where it is written as an integer, which a double might round
  std::optional<uint64_t> huge;  // likewise, from 2^63 on

  bool operator==(const Number&) const = default;
};

// "-1.5e3", "+2", "nan", "Infinity", "TRUE". The minus may be the typographic one.
std::optional<Number> parse_number(std::string_view text);

enum class DecimalMark : uint8_t { Point, Comma };

// The same with that mark. The other one, spaces or apostrophes may part groups of three digits.
std::optional<Number> parse_number(std::string_view text, DecimalMark mark);

// Of int64 or else uint64 where that holds every number as it is written, and else of float64.
Tensor tensor_of(std::span<const Number> numbers, Extents shape);

// The shortest text that reads back as the same element: "0.1", "3.0", "-3", "nan". A bool is 0 or 1.
std::string exact_text(const Tensor& tensor, int64_t index);

}  // namespace mlpk
