// A function with strings has one more input or output for their bytes, and a text is a vector of bytes.
// Those who call it with tensors of strings see it without the former, and see a text as one string.
#pragma once

#include <vector>

#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"

namespace mlpk::manifest {

inline bool is_one_text(const Port& port) { return port.text == TextPart::Whole; }
inline bool holds_strings(const Port& port) {
  return port.text == TextPart::Spans || (is_one_text(port) && port.dtype == DType::I64);
}

// Whether strings are i64, and have one vector of bytes.
bool has_whole_text(const std::vector<Port>& ports);

// Each text becomes string[1].
Function without_text_bytes(Function function);

// From one tensor for each input that is left to all the function's inputs, and back for its outputs.
std::vector<Tensor> add_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> inputs);
std::vector<Tensor> take_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> outputs);

// The scalar for an input that has a fallback and is left out.
Tensor fallback_of(const Port& port);

}  // namespace mlpk::manifest
