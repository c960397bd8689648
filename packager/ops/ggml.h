// The block formats of GGUF files, as integers, scales and offsets.
#pragma once

#include <string>
#include <vector>

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// The names that dequantize_ggml() takes, such as "q4_0".
std::vector<std::string> ggml_formats();

// u8 [n] -> f32 of this shape, whose last size is a whole number of blocks. `fold` turns the bytes of a
// constant into a tensor of a narrow type, which kernels then read packed.
ir::Value dequantize_ggml(ir::Builder& b, ir::Value bytes, const std::string& format, const ir::Ints& shape,
                          const std::function<ir::Value(ir::Value)>& fold);

}  // namespace mlpk::ops
