#include "formats/tensor/compare.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/base/error.h"
#include "formats/tensor/convert.h"
#include "formats/tensor/number.h"
#include "formats/tensor/text.h"

namespace mlpk {
namespace {

constexpr double kOutlier = 100;

double magnitude_at(const Tensor& tensor, int64_t index) {
  const double value = tensor.as_double(index);
  return std::isfinite(value) ? std::abs(value) : 0;
}

double difference_at(const Tensor& found, const Tensor& expected, int64_t index) {
  const double a = found.as_double(index);
  const double b = expected.as_double(index);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b) ? 0 : INFINITY;
  if (a != b) return std::abs(a - b);
  // Integers above 2^53 may differ where their doubles do not.
  if (is_float(found.dtype()) || is_float(expected.dtype())) return 0;
  const uint64_t bits =
      static_cast<uint64_t>(found.as_int(index)) - static_cast<uint64_t>(expected.as_int(index));
  return std::abs(static_cast<double>(static_cast<int64_t>(bits)));
}

}  // namespace

double scale_of(const Tensor& expected) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (const double size = magnitude_at(expected, i); size > 0) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  const double largest = std::ranges::max(sizes);
  if (largest <= 1 || !is_float(expected.dtype())) return largest;

  std::ranges::sort(sizes);
  std::vector<double> sums(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), sums.begin(), 0.0);
  size_t kept = sizes.size();
  for (size_t smaller = kept; smaller-- > 0;) {
    // Zeros say nothing of the scale, so beside only those it is taken for 1.
    const double mean = smaller > 0 ? sums[smaller] / static_cast<double>(smaller) : 1;
    const bool stands_out = kept - smaller <= smaller || sizes[kept - 1] <= 2 * sizes[smaller];
    if (stands_out && sizes[smaller] > kOutlier * mean) kept = smaller;
  }
  return kept == 0 ? 1 : std::max(sizes[kept - 1], 1.0);
}

Comparison compare_elements(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  MLPK_ASSERT(found.size() == expected.size());
  const DType dtype = found.dtype();
  const bool must_be_equal = dtype == DType::Bool || (is_integer(dtype) && byte_size(dtype) > 2);
  const auto [absolute, relative, share] = must_be_equal ? Tolerance() : tolerance;
  Comparison result = {found, expected};
  std::optional<double> scale;  // which takes sorting, and most differences are too small to need it
  for (int64_t i = 0; i < expected.size(); ++i) {
    const bool is_text = found.text() && expected.text();
    const double difference = is_text ? static_cast<double>(string_at(found, i) != string_at(expected, i))
                                      : difference_at(found, expected, i);
    result.largest = std::max(result.largest, difference);
    const double own = magnitude_at(expected, i);
    if (difference <= absolute + (relative + share) * own) continue;
    if (!scale) scale = share > 0 ? scale_of(expected) : 0;
    const double allowed = absolute + relative * own + share * std::max(own, *scale);
    if (difference <= allowed) continue;
    if (result.elements.empty() || difference > result.worst_difference) {
      result.worst = i;
      result.worst_difference = difference;
      result.worst_allowed = allowed;
    }
    result.elements.push_back(i);
  }
  return result;
}

std::optional<Comparison> find_difference(const Tensor& found, const Tensor& expected,
                                          const Tolerance& tolerance) {
  if (found == expected) return std::nullopt;
  if (found.dtype() != expected.dtype() || found.shape() != expected.shape())
    return Comparison{found, expected};
  Comparison comparison = compare_elements(found, expected, tolerance);
  return comparison.elements.empty() ? std::nullopt : std::optional(std::move(comparison));
}

std::string to_string(const Comparison& difference) {
  const Tensor& expected = difference.expected;
  if (difference.elements.empty())
    return fmt::format("expected {}, found {}", describe(expected), describe(difference.found));
  return fmt::format(
      "{} of {} in {}; at {} expected {}{}, found {}", difference.elements.size(), expected.size(),
      describe(expected), position_text(expected.shape(), difference.worst),
      exact_text(expected, difference.worst),
      difference.worst_allowed > 0 ? fmt::format(" within {:.3g}", difference.worst_allowed) : "",
      exact_text(difference.found, difference.worst));
}

}  // namespace mlpk
