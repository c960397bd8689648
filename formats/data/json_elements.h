// A tensor's elements as the protocol carries them: JSON lists, or little-endian bytes.
//
// The lists are read straight into the tensor. A tree of them would take some sixty times their text.
#pragma once

#include <string>
#include <string_view>

#include "formats/base/file.h"
#include "formats/tensor/tensor.h"

namespace mlpk {

// "FP32". The protocol has no floats under 16 bits, so they travel as their bits in a UINT8. Integers under 8
// bits travel as INT8 or UINT8.
std::string_view datatype_name(DType dtype);

// `text` is one flat list, or lists nested as `shape` is. It takes memory in proportion to its length, and
// fails, naming `what`, for a wrong count and for a value that the type cannot hold.
Tensor read_json_elements(std::string_view text, DType dtype, const Extents& shape, std::string_view what);

// The tensor shares the bytes if they are aligned.
Tensor read_binary_elements(const Bytes& bytes, DType dtype, const Extents& shape, std::string_view what);

// One flat list, with the fewest digits that read back exactly. JSON has no numbers for "NaN", "Infinity" and
// "-Infinity", so those are strings.
void write_json_elements(const Tensor& tensor, std::string& out);

}  // namespace mlpk
