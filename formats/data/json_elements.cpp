#include "formats/data/json_elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <optional>

#include <fmt/format.h>
#include <cstring>
#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/data/npy.h"
#include "formats/tensor/text.h"
#include "formats/value/json.h"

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

// Python writes NaN and Infinity bare, and this server as strings.
std::optional<double> parse_real(std::string_view word) {
  if (word.size() > 2 && word.front() == '"' && word.back() == '"') {
    const std::optional<double> value = parse_all<double>(word.substr(1, word.size() - 2));
    return value && !std::isfinite(*value) ? value : std::nullopt;
  }
  return parse_all<double>(word);
}

// The value's bits in two's complement, if it is in range. 3.0 counts as whole while it is exact.
std::optional<int64_t> parse_integer(std::string_view word, Range range) {
  std::optional<int64_t> value = parse_all<int64_t>(word);
  if (!value) {
    if (const std::optional<uint64_t> large = parse_all<uint64_t>(word))
      return *large <= range.max ? std::optional(static_cast<int64_t>(*large)) : std::nullopt;
    const std::optional<double> real = parse_all<double>(word);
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
    if (const std::optional<float> value = parse_all<float>(word)) {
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

constexpr size_t kShown = 40;

void write_list(const Tensor& tensor, std::span<const int64_t> shape, bool is_spaced, int64_t& index,
                std::string& out) {
  if (!shape.empty()) {
    out += '[';
    for (int64_t i = 0; i < shape[0]; ++i) {
      if (i > 0) out += !is_spaced ? "," : shape.size() == 1 ? ", " : ",\n    ";
      write_list(tensor, shape.subspan(1), is_spaced, index, out);
    }
    out += ']';
    return;
  }
  const double value = tensor.as_double(index);
  if (tensor.text()) {
    out += print_json({.kind = value::Node::Kind::String, .text = std::string(string_at(tensor, index))},
                      value::JsonStyle::Compact);
  } else if (tensor.dtype() == DType::Bool) {
    out += value != 0 ? "true" : "false";
  } else if (std::isfinite(value)) {
    out += exact_text(tensor, index);
  } else {
    out += std::isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  }
  ++index;
}

}  // namespace

void ElementReader::refuse(const std::string& found, std::string_view expected) const {
  std::string place = name_;
  for (const int64_t index : position_) place += fmt::format("[{}]", index);
  fail("{}: {} is {}, but {}", origin_, place.empty() ? "the value" : place, found, expected);
}

void ElementReader::open() {
  if (position_.size() == shape_.size()) {
    if (count_ > 0 || shape_.size() == kMaxFileRank) refuse("an array", "a number is expected");
    shape_.push_back(-1);
  }
  position_.push_back(0);
}

void ElementReader::close() {
  const int64_t length = position_.back();
  position_.pop_back();
  int64_t& first = shape_[position_.size()];
  if (first >= 0 && first != length)
    refuse(fmt::format("an array of {}", length),
           fmt::format("the first at its depth is an array of {}", first));
  first = length;
  if (!position_.empty()) ++position_.back();
}

void ElementReader::count_value() {
  if (position_.size() != shape_.size()) refuse("no array", "the first at its depth is one");
  if (!position_.empty()) ++position_.back();
  ++count_;
}

void ElementReader::add(const value::Node& node) {
  if (node.kind == value::Node::Kind::Array) {
    open();
    for (const value::Node& item : node.items) add(item);
    return close();
  }
  if (strings_ && node.kind != value::Node::Kind::String) refuse("no string", "one is expected");
  if (strings_) strings_->push_back(node.text);
  if (!strings_) numbers_.push_back(number(node));
  count_value();
}

Tensor ElementReader::tensor() const {
  return strings_ ? text_tensor(shape_, *strings_) : tensor_of(numbers_, shape_);
}

Number ElementReader::number(const value::Node& node) const {
  using Kind = value::Node::Kind;
  if (const auto written = parse_number(trimmed(node.text))) return *written;
  if (node.kind == Kind::Int || node.kind == Kind::Bool)
    return {static_cast<double>(node.integer), node.integer};
  if (node.kind == Kind::Float) return {node.real};
  if (node.kind == Kind::Null)
    refuse("null", "a number is expected\n  write \"NaN\" for a missing value, if the model takes those");
  if (node.kind == Kind::Object)
    refuse("a map", "a number is expected\n  from pandas, use to_json(orient=\"values\") or \"records\"");
  refuse(node.kind == Kind::Array ? "an array" : quote(node.text.substr(0, kShown)), "a number is expected");
}

void ElementReader::add(std::string_view& text, Tensor& into) {
  const auto take = [&](char wanted) {
    while (!text.empty() && is_space(text[0])) text.remove_prefix(1);
    if (!text.starts_with(wanted)) return false;
    text.remove_prefix(1);
    return true;
  };
  if (take('[')) {
    open();
    for (bool is_first = true; !take(']'); is_first = false) {
      if (!is_first && !take(','))
        refuse(quote(text.substr(0, kShown)), "a comma or a closing bracket is expected");
      add(text, into);
    }
    return close();
  }
  const std::string_view word(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == ',' || c == ']' || is_space(c); }));
  if (word.empty()) refuse("missing", "a value is expected");
  if (count_ < into.size() && !store(word, into, count_))
    fail("value {} of {} must be {}, but is {}", count_, origin_, expected_values(into.dtype()),
         printable(word.substr(0, kShown)));
  text.remove_prefix(word.size());
  count_value();
}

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
  // Each value takes a character. For a shape that claims more, the values are only counted.
  const int64_t count = element_count(shape);
  Tensor tensor = count <= std::ssize(text) ? Tensor::zeros(dtype, shape) : Tensor();
  ElementReader reader(std::string(what), "data");
  reader.add(text, tensor);
  if (!std::ranges::all_of(text, is_space))
    fail("the data of {} goes on with {}", what, quote(text.substr(0, kShown)));
  if (reader.shape().size() > 1 && reader.shape() != shape) {
    fail("the data of {} is not nested as {} is\n  nest it in that way, or give one flat list", what,
         describe(dtype, shape));
  }
  if (const int64_t found = element_count(reader.shape()); found != count)
    fail("{} is {}, which has {} values, but its data has {}", what, describe(dtype, shape), count, found);
  return tensor;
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

Tensor read_json_strings(std::string_view text, const Extents& shape, std::string_view what) {
  ElementReader reader(std::string(what), "data");
  reader.of_strings().add(value::parse_json(text, fmt::format("the data of {}", what)));
  const Tensor tensor = reader.tensor();
  if (tensor.size() != element_count(shape) || (tensor.rank() > 1 && tensor.shape() != shape))
    fail("{} has the shape [{}], but its data is {}", what, fmt::join(shape, ","), describe(tensor));
  return tensor.reshaped(shape);
}

Tensor read_binary_strings(std::string_view bytes, const Extents& shape, std::string_view what) {
  std::vector<std::string> strings;
  for (uint32_t length = 0; bytes.size() >= sizeof length; bytes.remove_prefix(sizeof length + length)) {
    std::memcpy(&length, bytes.data(), sizeof length);
    if (length > bytes.size() - sizeof length) break;
    strings.emplace_back(bytes.substr(sizeof length, length));
  }
  if (!bytes.empty() || std::ssize(strings) != element_count(shape))
    fail("the binary data of {} must be {}, each after its length", what,
         counted(element_count(shape), "string"));
  return text_tensor(shape, strings);
}

Bytes binary_elements(const Tensor& tensor) {
  if (!tensor.text()) return bytes_of(tensor);
  std::string bytes;
  for (const std::string& string : strings_of(tensor)) {
    const auto length = static_cast<uint32_t>(string.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(string);
  }
  return Bytes(bytes);
}

void write_json_elements(const Tensor& tensor, std::string& out) {
  int64_t index = 0;
  const Tensor sent =
      travels_as_bits(tensor.dtype()) ? Tensor(DType::U8, tensor.shape(), bytes_of(tensor).shared()) : tensor;
  write_list(sent, Extents{tensor.size()}, false, index, out);
}

void write_json_nested(const Tensor& tensor, std::string& out) {
  int64_t index = 0;
  // An empty one may have any number of rows.
  write_list(tensor, tensor.size() > 0 ? tensor.shape() : Extents{0}, true, index, out);
}

}  // namespace mlpk
