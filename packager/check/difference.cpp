#include "packager/check/difference.h"

#include "formats/error.h"
#include "formats/tensors/convert.h"
#include "formats/tensors/test_vector.h"

namespace mlpk::check {

std::optional<Difference> compare(const Tensor& actual, const Tensor& expected,
                                  const manifest::Tolerance& tolerance) {
  if (actual == expected) return std::nullopt;
  Difference difference{actual, expected, allowed_error(expected, tolerance)};
  if (actual.shape() != expected.shape()) return difference;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!agrees_at(actual, expected, i, difference.allowed)) difference.elements.push_back(i);
  }
  return difference.elements.empty() ? std::nullopt : std::optional(difference);
}

std::string to_string(const Difference& difference) {
  const auto& [actual, expected, allowed, elements] = difference;
  if (elements.empty()) return fmt::format("expected {}, found {}", describe(expected), describe(actual));
  // Enough digits to tell any two floats apart.
  const auto text = [&](const Tensor& tensor) {
    if (tensor.dtype() == DType::F64) return fmt::format("{}", tensor.as_double(elements[0]));
    return is_float(tensor.dtype()) ? fmt::format("{}", static_cast<float>(tensor.as_double(elements[0])))
                                    : element_text(tensor, elements[0]);
  };
  return fmt::format("{} of {} in {}; at {} expected {}{}, found {}", elements.size(), expected.size(),
                     describe(expected), position_text(expected.shape(), elements[0]), text(expected),
                     allowed > 0 ? fmt::format(" within {:.3g}", allowed) : "", text(actual));
}

}  // namespace mlpk::check
