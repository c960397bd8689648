// Tensors of strings. An element is a span: the offset of its UTF-8 in some bytes times 2^32, plus its
// length. So whatever moves numbers moves strings, and only what reads their letters needs the bytes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/tensor/tensor.h"

namespace mlpk {

inline constexpr int kSpanShift = 32;

Tensor text_tensor(Extents shape, std::span<const std::string> strings);

std::string_view string_at(const Tensor& tensor, int64_t index);
std::vector<std::string> strings_of(const Tensor& tensor);

// Puts the strings of all these that have any into one run of bytes, which it gives as a u8 vector.
Tensor share_text(std::span<Tensor> tensors);

// The inverse for one tensor. Fails if a span lies outside the bytes.
Tensor spans_within(const Tensor& spans, const Tensor& bytes);

}  // namespace mlpk
