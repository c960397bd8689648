// A tensor's elements as JSON lists, for files and for the inference protocol, which also carries them as
// bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/base/file.h"
#include "formats/tensor/number.h"
#include "formats/value/node.h"

namespace mlpk {

// Reads nested lists, whose shape is that of the first at each depth.
class ElementReader {
 public:
  // For messages: the file, and the lists' place in it.
  ElementReader(std::string origin, std::string name) : origin_(std::move(origin)), name_(std::move(name)) {}

  // The elements of a parsed document are strings, and no numbers.
  ElementReader& of_strings(bool are_strings = true) {
    if (are_strings) strings_.emplace();
    return *this;
  }

  // Around items that are added one by one.
  void open();
  void close();

  // A number or a list, from a parsed document. tensor() then has them all, as integers if they are.
  void add(const value::Node& node);
  Number number(const value::Node& node) const;  // without adding it
  Tensor tensor() const;

  // The same from the start of a text, straight into a tensor, since a tree would take sixty times the text.
  void add(std::string_view& text, Tensor& into);

  const Extents& shape() const { return shape_; }

 private:
  void count_value();
  [[noreturn]] void refuse(const std::string& found, std::string_view expected) const;

  std::string origin_;
  std::string name_;
  Extents shape_;     // -1 while the first list at that depth is open
  Extents position_;  // in each open list
  int64_t count_ = 0;
  std::vector<Number> numbers_;
  std::optional<std::vector<std::string>> strings_;
};

// "FP32". The protocol has no floats under 16 bits, so they travel as their bits in a UINT8. Integers under 8
// bits travel as INT8 or UINT8.
std::string_view datatype_name(DType dtype);

// `text` is one flat list, or lists nested as `shape` is. It takes memory in proportion to its length, and
// fails, naming `what`, for a wrong count and for a value that the type cannot hold.
Tensor read_json_elements(std::string_view text, DType dtype, const Extents& shape, std::string_view what);

// The tensor shares the bytes if they are aligned.
Tensor read_binary_elements(const Bytes& bytes, DType dtype, const Extents& shape, std::string_view what);

// The protocol's datatype for strings. As bytes, each has its length in a uint32 before it.
inline constexpr std::string_view kStringDatatype = "BYTES";
Tensor read_json_strings(std::string_view text, const Extents& shape, std::string_view what);
Tensor read_binary_strings(std::string_view bytes, const Extents& shape, std::string_view what);
Bytes binary_elements(const Tensor& tensor);

// One flat list, with the fewest digits that read back exactly. JSON has no numbers for "NaN", "Infinity" and
// "-Infinity", so those are strings.
void write_json_elements(const Tensor& tensor, std::string& out);

// The same as nested lists for a file, with a row a line and all floats as numbers.
void write_json_nested(const Tensor& tensor, std::string& out);

}  // namespace mlpk
