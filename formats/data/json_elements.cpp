#include "formats/data/json_elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk {
namespace {

static_assert(std::endian::native == std::endian::little);

bool travels_as_bits(DType dtype) { return is_float(dtype) && info(dtype).bits < 16; }

struct Range {
  int64_t min;
  uint64_t max;
};

// Of a type that travels as integers.
Range range_of(DType dtype) {
  if (is_integer(dtype)) return {min_value(dtype), max_value(dtype)};
  return {0, dtype == DType::Bool ? 1 : (uint64_t{1} << info(dtype).bits) - 1};
}

std::string expected_values(DType dtype) {
  if (dtype == DType::Bool) return "true or false";
  if (is_float(dtype) && !travels_as_bits(dtype))
    return fmt::format("a number that {} can hold", datatype_name(dtype));
  return fmt::format("a whole number from {} to {}", range_of(dtype).min, range_of(dtype).max);
}

template <class T>
std::optional<T> parse_whole(std::string_view word) {
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

// Python writes NaN and Infinity bare, and this server as strings.
std::optional<double> parse_real(std::string_view word) {
  if (word.size() > 2 && word.front() == '"' && word.back() == '"') {
    const std::optional<double> value = parse_whole<double>(word.substr(1, word.size() - 2));
    return value && !std::isfinite(*value) ? value : std::nullopt;
  }
  return parse_whole<double>(word);
}

// The value's bits in two's complement, if it is in range. 3.0 counts as whole while it is exact.
std::optional<int64_t> parse_integer(std::string_view word, Range range) {
  std::optional<int64_t> value = parse_whole<int64_t>(word);
  if (!value) {
    if (const std::optional<uint64_t> large = parse_whole<uint64_t>(word))
      return *large <= range.max ? std::optional(static_cast<int64_t>(*large)) : std::nullopt;
    const std::optional<double> real = parse_whole<double>(word);
    if (!real || *real != std::trunc(*real) || std::abs(*real) >= 0x1p53) return std::nullopt;
    value = static_cast<int64_t>(*real);
  }
  return *value >= range.min && (*value < 0 || static_cast<uint64_t>(*value) <= range.max) ? value
                                                                                           : std::nullopt;
}

bool store(std::string_view word, Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::F32) {
    // Rounding once is exact. What underflows, or is not a plain number, goes on below.
    if (const std::optional<float> value = parse_whole<float>(word)) {
      tensor.mutable_data<float>()[index] = *value;
      return true;
    }
  }
  if (is_float(dtype) && !travels_as_bits(dtype)) {
    const std::optional<double> value = parse_real(word);
    if (value) tensor.set_double(index, *value);
    return value && std::isfinite(*value) == std::isfinite(tensor.as_double(index));
  }
  if (dtype == DType::Bool && (word == "true" || word == "false")) word = word == "true" ? "1" : "0";
  const std::optional<int64_t> value = parse_integer(word, range_of(dtype));
  if (!value) return false;
  if (is_integer(dtype)) {
    tensor.set_int(index, *value);
  } else {
    tensor.mutable_data<uint8_t>()[index] = static_cast<uint8_t>(*value);
  }
  return true;
}

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

class ListReader {
 public:
  ListReader(std::string_view text, DType dtype, const Extents& shape, std::string_view what)
      : rest_(text),
        what_(what),
        shape_(shape),
        type_(describe(dtype, shape)),
        wanted_(element_count(shape)) {
    // Each value takes a character. For a shape that claims more, the values are only counted.
    if (wanted_ <= std::ssize(text)) tensor_ = Tensor::zeros(dtype, shape);
  }

  Tensor read() {
    if (!take('[')) {
      read_value();
    } else if (peek() == '[') {
      read_nested(0);
    } else {
      read_items([&] { read_value(); });
    }
    if (peek() != '\0' || !rest_.empty()) fail_here("the end");
    if (count_ != wanted_)
      fail("{} is {}, which has {} values, but its data has {}", what_, type_, wanted_, count_);
    return tensor_;
  }

 private:
  char peek() {
    while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[noreturn]] void fail_here(std::string_view expected) const {
    fail("the data of {} should have {} after {} values, but has {}", what_, expected, count_,
         quote(rest_.substr(0, kShown)));
  }

  // The rest of a list whose bracket has been taken. Gives its length.
  template <class Item>
  int64_t read_items(const Item& item) {
    if (take(']')) return 0;
    int64_t length = 0;
    do {
      item();
      ++length;
    } while (take(','));
    if (!take(']')) fail_here("a comma or a closing bracket");
    return length;
  }

  // It goes no deeper than the model's own rank.
  void read_nested(size_t axis) {
    const auto fail_nesting = [&] {
      fail("the data of {} is not nested as {} is\n  nest it in that way, or give one flat list", what_,
           type_);
    };
    if (axis >= shape_.size()) fail_nesting();
    const int64_t length = read_items([&] {
      if (take('[')) return read_nested(axis + 1);
      if (axis + 1 != shape_.size()) fail_nesting();
      read_value();
    });
    if (length != shape_[axis]) fail_nesting();
  }

  void read_value() {
    peek();
    size_t length = 0;
    while (length < rest_.size() && rest_[length] != ',' && rest_[length] != ']' && !is_space(rest_[length]))
      ++length;
    if (length == 0) fail_here("a value");
    const std::string_view word = rest_.substr(0, length);
    if (count_ < tensor_.size() && !store(word, tensor_, count_)) {
      fail("value {} of {} must be {}, but is {}", count_, what_, expected_values(tensor_.dtype()),
           printable(word.substr(0, kShown)));
    }
    rest_.remove_prefix(length);
    ++count_;
  }

  static constexpr size_t kShown = 40;

  std::string_view rest_;
  std::string_view what_;
  const Extents& shape_;
  std::string type_;
  int64_t wanted_;
  int64_t count_ = 0;
  Tensor tensor_;
};

template <class T>
void write_number(T value, std::string& out) {
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

void write_real(double value, bool is_double, std::string& out) {
  if (std::isnan(value)) {
    out += "\"NaN\"";
  } else if (std::isinf(value)) {
    out += value < 0 ? "\"-Infinity\"" : "\"Infinity\"";
  } else if (value == 0 && std::signbit(value)) {
    out += "-0.0";  // readers take -0 for an integer, and lose its sign
  } else if (is_double) {
    write_number(value, out);
  } else {
    write_number(static_cast<float>(value), out);
  }
}

void write_element(const Tensor& tensor, int64_t index, std::string& out) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::Bool) {
    out += tensor.data<uint8_t>()[index] != 0 ? "true" : "false";
  } else if (travels_as_bits(dtype)) {
    write_number(tensor.data<uint8_t>()[index], out);
  } else if (is_float(dtype)) {
    write_real(tensor.as_double(index), dtype == DType::F64, out);
  } else if (is_signed(dtype)) {
    write_number(tensor.as_int(index), out);
  } else {
    write_number(static_cast<uint64_t>(tensor.as_int(index)), out);
  }
}

}  // namespace

std::string_view datatype_name(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "BOOL";
    case DType::F16: return "FP16";
    case DType::BF16: return "BF16";
    case DType::F32: return "FP32";
    case DType::F64: return "FP64";
    case DType::I16: return "INT16";
    case DType::I32: return "INT32";
    case DType::I64: return "INT64";
    case DType::U16: return "UINT16";
    case DType::U32: return "UINT32";
    case DType::U64: return "UINT64";
    default: return is_signed(dtype) ? "INT8" : "UINT8";
  }
}

Tensor read_json_elements(std::string_view text, DType dtype, const Extents& shape, std::string_view what) {
  return ListReader(text, dtype, shape, what).read();
}

Tensor read_binary_elements(const Bytes& bytes, DType dtype, const Extents& shape, std::string_view what) {
  const int64_t size = element_count(shape) * byte_size(dtype);
  if (std::ssize(bytes) != size) {
    fail("{} is {}, which takes {} bytes, but its binary_data_size is {}", what, describe(dtype, shape), size,
         bytes.size());
  }
  if (size == 0) return Tensor::zeros(dtype, shape);
  // Generated code relies on a narrow type's byte holding one of its values.
  if (dtype == DType::Bool || info(dtype).bits < 8) {
    const Range range = range_of(dtype);
    for (int64_t i = 0; i < size; ++i) {
      const auto byte = static_cast<uint8_t>(bytes.data()[i]);
      const int64_t value = is_signed(dtype) && byte > INT8_MAX ? byte - 256 : byte;
      if (value < range.min || value > static_cast<int64_t>(range.max))
        fail("value {} of {} must be from {} to {}, but is {}", i, what, range.min, range.max, value);
    }
  }
  return {dtype, shape, bytes.shared()};
}

void write_json_elements(const Tensor& tensor, std::string& out) {
  out += '[';
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (i > 0) out += ',';
    write_element(tensor, i, out);
  }
  out += ']';
}

}  // namespace mlpk
