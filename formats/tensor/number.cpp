#include "formats/tensor/number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tensor/text.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kDigits = "0123456789";

// Removes a sign, and gives it as "-" or "".
std::string take_sign(std::string_view& text) {
  for (const std::string_view sign : {"-"sv, "\u2212"sv, "+"sv}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return sign == "+" ? "" : "-";
  }
  return "";
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

template <class Real>
std::string shortest(Real value) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::optional<Number> parse_number(std::string_view text) {
  std::string plain = take_sign(text);
  if (text.empty() || text.front() == '-' || text.back() == ')') return std::nullopt;
  plain += lower_case(text);
  if (plain == "true" || plain == "false") plain = plain == "true" ? "1" : "0";

  if (const auto whole = parse_all<int64_t>(plain)) return Number{static_cast<double>(*whole), whole};
  if (const auto huge = parse_all<uint64_t>(plain))
    return Number{.real = static_cast<double>(*huge), .huge = huge};
  const char* end = plain.data() + plain.size();
  double real = 0;
  const auto [stop, error] = std::from_chars(plain.data(), end, real);
  const bool underflows = error == std::errc::result_out_of_range && plain.find("e-") != std::string::npos;
  return stop == end && (error == std::errc() || underflows) ? std::optional(Number{real}) : std::nullopt;
}

std::optional<Number> parse_number(std::string_view text, DecimalMark mark) {
  // Most numbers are plain, and a table has millions.
  if (!contains(text, '.')) {
    if (const auto whole = parse_all<int64_t>(text)) return Number{static_cast<double>(*whole), whole};
  } else if (mark == DecimalMark::Point) {
    if (const auto real = parse_all<double>(text)) return Number{*real};
  }
  const std::string_view other = mark == DecimalMark::Point ? "," : ".";
  std::string plain = take_sign(text);
  const std::string_view first = take_digits(text);
  plain += first;
  if (!first.empty() && first.size() <= 3 && first[0] != '0') {
    for (const std::string_view gap : {other, " "sv, "\u00a0"sv, "\u202f"sv, "'"sv, "\u2019"sv}) {
      if (!text.starts_with(gap)) continue;
      while (text.starts_with(gap)) {
        text.remove_prefix(gap.size());
        const std::string_view group = take_digits(text);
        if (group.size() != 3) return std::nullopt;
        plain += group;
      }
      if (text.starts_with('e') || text.starts_with('E')) return std::nullopt;
      break;
    }
  }
  if (text.find(other) != std::string_view::npos || text == ",") return std::nullopt;
  plain += text;
  std::ranges::replace(plain, ',', '.');
  return parse_number(plain);
}

Tensor tensor_of(std::span<const Number> numbers, Extents shape) {
  const bool whole = std::ranges::all_of(numbers, [](const Number& n) { return n.whole.has_value(); });
  const bool natural = std::ranges::all_of(numbers, [](const Number& n) { return n.huge || n.whole >= 0; });
  Tensor tensor = Tensor::zeros(whole ? DType::I64 : natural ? DType::U64 : DType::F64, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (whole || natural) {
      tensor.mutable_data<uint64_t>()[i] = numbers[i].huge.value_or(numbers[i].whole.value_or(0));
    } else {
      tensor.mutable_data<double>()[i] = numbers[i].real;
    }
  }
  return tensor;
}

std::string exact_text(const Tensor& tensor, int64_t index) {
  if (tensor.text()) return quote(string_at(tensor, index));
  if (!is_float(tensor.dtype())) {
    const int64_t value = tensor.as_int(index);
    return is_signed(tensor.dtype()) ? std::to_string(value) : std::to_string(static_cast<uint64_t>(value));
  }
  const double value = tensor.as_double(index);
  if (std::isnan(value)) return "nan";
  return tensor.dtype() == DType::F64 ? shortest(value) : shortest(static_cast<float>(value));
}

}  // namespace mlpk
