// Sizes and numbers as users write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensor/tensor.h"

namespace mlpk::import {

constexpr int64_t kMaxExtent = int64_t{1} << 40;

// A range wider than this comes from a type, not from the model, and is no use for planning memory.
constexpr int64_t kMaxBound = int64_t{1} << 30;

// The name of a --bound that has none.
constexpr std::string_view kEveryValue = "*";

// The sizes that a dimension may take.
struct SizeRange {
  int64_t min = 0;
  int64_t max = 0;
  bool operator==(const SizeRange&) const = default;
};

// "4" or "1..512". `what` names the text in an Error.
SizeRange parse_range(std::string_view text, const std::string& what);
std::string to_string(SizeRange range);

// "1x3x224x224" or "1x1..512", also with commas; empty for a scalar.
std::vector<SizeRange> parse_shape(std::string_view text, const std::string& input);

// A finite number, true or false, as an i64 or f64 scalar.
std::optional<Tensor> parse_number(std::string_view text);

// The same numbers as another type. Fails if an integer type cannot hold one, or a float overflows.
Tensor converted(const Tensor& numbers, DType dtype);

}  // namespace mlpk::import
