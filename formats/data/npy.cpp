#include "formats/data/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include <fmt/format.h>
#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tensor/text.h"

namespace mlpk {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

bool numpy_has(DType dtype) { return dtype == DType::F16 || !is_storage_only(dtype); }

// The type's code without a byte order: "f4", "b1", or "V2" for bare records.
std::string type_code(DType dtype) {
  char kind = 'b';
  if (is_float(dtype)) kind = 'f';
  if (is_signed(dtype)) kind = 'i';
  if (is_unsigned(dtype)) kind = 'u';
  return fmt::format("{}{}", numpy_has(dtype) ? kind : 'V', byte_size(dtype));
}

struct Header {
  std::string descr;
  bool fortran_order = false;
  Extents shape;
};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 64), }
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& origin) : rest_(text), origin_(origin) {}

  Header parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<Extents> shape;
    expect("{");
    while (!take("}")) {
      const std::string key = quoted();
      expect(":");
      if (key == "descr") {
        if (take("["))
          fail("{} holds a structured array, but a plain one is expected\n  save one field", origin_);
        descr = quoted();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = tuple();
      } else {
        damaged("descr, fortran_order or shape");
      }
      take(",");
    }
    if (!descr || !fortran_order || !shape) damaged("descr, fortran_order and shape");
    return {*descr, *fortran_order, *shape};
  }

 private:
  [[noreturn]] void damaged(std::string_view expected) const {
    fail("{} has a damaged .npy header: expected {}", origin_, expected);
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged(token);
  }

  std::string quoted() {
    const bool single = take("'");
    if (!single) expect("\"");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) damaged("a closing quote");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  Extents tuple() {
    Extents shape;
    expect("(");
    while (!take(")")) {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) damaged("an extent");
      if (shape.size() == kMaxFileRank) damaged(fmt::format("at most {} extents", kMaxFileRank));
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(extent);
      take("L");  // as Python 2 wrote it
      take(",");
    }
    return shape;
  }

  std::string_view rest_;
  const std::string& origin_;
};

// Gives the header's text, and leaves `rest` at the data.
std::string_view split_header(std::string_view& rest, const std::string& origin) {
  if (!rest.starts_with(kMagic)) fail("{} is not a .npy file\n  write one with numpy.save", origin);
  const auto take = [&](size_t size) {
    if (rest.size() < size) fail("{} is truncated: it ends within its header", origin);
    const std::string_view part = rest.substr(0, size);
    rest.remove_prefix(size);
    return part;
  };
  const int version = static_cast<uint8_t>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3)
    fail("{} is a .npy file of version {}, but 1 to 3 are read", origin, version);
  const std::string_view field = take(version == 1 ? 2 : 4);
  uint32_t size = 0;
  std::memcpy(&size, field.data(), field.size());
  return take(size);
}

std::optional<DType> typed(std::string_view code) {
  for (const DTypeInfo& type : all_dtypes()) {
    if (numpy_has(type.dtype) && type_code(type.dtype) == code) return type.dtype;
  }
  return std::nullopt;
}

std::optional<DType> untyped(std::string_view code) {
  if (code == "V1" || code == "f1") return DType::U8;  // NumPy writes float8_e5m2 as f1
  return code == "V2" ? std::optional(DType::U16) : std::nullopt;
}

// A row-major, little-endian copy in which a bool is 0 or 1.
Tensor normalized(const Tensor& source, bool big_endian, bool fortran_order) {
  Tensor result = Tensor::zeros(source.dtype(), source.shape());
  const int64_t size = byte_size(source.dtype());
  for (int64_t i = 0; i < source.size(); ++i) {
    int64_t from = i;
    if (fortran_order) {
      from = 0;
      int64_t rest = i;
      for (int axis = source.rank() - 1; axis >= 0; --axis) {
        from = from * source.shape()[axis] + rest % source.shape()[axis];
        rest /= source.shape()[axis];
      }
    }
    uint8_t* element = result.mutable_data<uint8_t>() + i * size;
    std::memcpy(element, source.data<uint8_t>() + from * size, size);
    if (big_endian) std::reverse(element, element + size);
    if (source.dtype() == DType::Bool) *element = *element != 0 ? 1 : 0;
  }
  return result;
}

// NumPy fills each string up with zeros to one width, of bytes for "S" and of UTF-32 for "U".
Tensor read_strings(const Header& header, std::string_view code, std::string_view data,
                    const std::string& origin) {
  const int64_t unit = code[0] == 'U' ? 4 : 1;
  const int64_t width = checked_mul(parse_all<int64_t>(code.substr(1)).value_or(-1), unit);
  const int64_t count = element_count(header.shape);
  if (width < 1 || std::cmp_not_equal(checked_mul(count, width), data.size()))
    fail("{} has {} bytes of data, but its header says {} strings of type {}", origin, data.size(), count,
         quote(code));
  std::vector<std::string> strings;
  for (int64_t i = 0; i < count; ++i) {
    const char* encoding = unit == 1 ? "UTF-8" : (header.descr.starts_with('>') ? "UTF-32BE" : "UTF-32LE");
    const auto [text, is_whole] = from_encoding(data.substr(i * width, width), encoding);
    if (!is_whole) fail("string {} of {} is not {}", i, origin, encoding);
    strings.push_back(text.substr(0, text.find_last_not_of('\0') + 1));
  }
  const Tensor spans = text_tensor(header.shape, strings);
  return normalized(spans, false, header.fortran_order).with_text(spans.text());
}

// The type's code, and the data.
std::pair<std::string, Bytes> written_strings(const Tensor& tensor) {
  std::vector<std::string> wide;
  size_t width = 4;
  for (const std::string& string : strings_of(tensor)) {
    const auto [text, is_whole] = to_encoding(string, "UTF-32LE");
    if (!is_whole)
      fail("the string {} is not UTF-8, so a NumPy file cannot hold it\n  use .pb", quote(string));
    width = std::max(width, wide.emplace_back(text).size());
  }
  std::string data;
  for (const std::string& text : wide) data.append(text).append(width - text.size(), '\0');
  return {fmt::format("U{}", width / 4), Bytes(data)};
}

}  // namespace

bool looks_like_npy(const Bytes& bytes) { return bytes.text().starts_with(kMagic); }

StoredTensor read_npy(const Bytes& bytes, const std::string& origin) {
  std::string_view data = bytes.text();
  const Header header = HeaderParser(split_header(data, origin), origin).parse();

  std::string_view code = header.descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.find_first_of("US") == 0) return {.tensor = read_strings(header, code, data, origin)};
  const std::optional<DType> dtype = typed(code) ? typed(code) : untyped(code);
  if (!dtype) {
    fail(
        "{} holds elements of NumPy type {}, but numbers, booleans or strings are expected\n"
        "  convert the array with astype() before saving it",
        origin, quote(header.descr));
  }
  const int64_t size = element_count(header.shape) * byte_size(*dtype);
  if (std::cmp_not_equal(data.size(), size)) {
    fail("{} has {} bytes of data, but its header says {}, which takes {}", origin, data.size(),
         describe(*dtype, header.shape), size);
  }

  Tensor tensor(*dtype, header.shape, bytes.slice(bytes.size() - size, size).shared());
  const bool big_endian = header.descr.starts_with('>');
  if (big_endian || header.fortran_order || dtype == DType::Bool) {
    tensor = normalized(tensor, big_endian, header.fortran_order);
  }
  return {.tensor = std::move(tensor), .untyped = !typed(code)};
}

Tensor with_dtype(const StoredTensor& stored, DType dtype) {
  const Tensor& raw = stored.tensor;
  if (!stored.untyped || numpy_has(dtype) || byte_size(dtype) != byte_size(raw.dtype())) return raw;
  Tensor tensor = Tensor::from_bytes(dtype, raw.shape(), raw.bytes().data());
  if (is_integer(dtype)) {
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_int(i, raw.as_int(i));
  }
  return tensor;
}

Chunks write_npy(const Tensor& tensor) {
  std::string shape = fmt::to_string(fmt::join(tensor.shape(), ", "));
  if (tensor.rank() == 1) shape += ',';
  const auto [code, data] =
      tensor.text() ? written_strings(tensor) : std::pair(type_code(tensor.dtype()), bytes_of(tensor));
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 byte_size(tensor.dtype()) == 1 ? '|' : '<', code, shape);

  // Spaces and a newline make the data start at a multiple of 64.
  const size_t preamble = kMagic.size() + 4;
  text.append(63 - (preamble + text.size()) % 64, ' ');
  text += '\n';
  std::string header(kMagic);
  header += {1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  return {Bytes(header + text), data};
}

Bytes bytes_of(const Tensor& tensor) {
  return {{std::make_shared<Tensor>(tensor), tensor.bytes().data()}, tensor.bytes().size()};
}

}  // namespace mlpk
