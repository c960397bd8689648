// An order for keeping tensors in a map by their bytes alone. Unlike a hash it reads two of them only as far
// as they agree, which for weights is a few bytes.
#pragma once

#include <string_view>

#include "formats/tensor/tensor.h"

namespace mlpk {

struct ByContent {
  bool operator()(const Tensor& a, const Tensor& b) const {
    if (a.byte_count() != b.byte_count()) return a.byte_count() < b.byte_count();
    const auto text = [](const Tensor& x) { return std::string_view(x.data<char>(), x.byte_count()); };
    return a.data<char>() != b.data<char>() && text(a) < text(b);
  }
};

}  // namespace mlpk
