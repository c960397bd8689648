// Rearranges weights at build time for the register tiles.
//
// Matrices are cut into panels of Target::panel columns, with zeros past the last column. Every variant's
// vector is a whole part of a panel's row, so all of them read one copy.
//
//   plain     [panel][step of the depth][column]   for f32, f16, scales, and the operands of integer products
//   words     [panel][word][column]                for bf16, and for quantised weights
//
// A word is 32 bits with neighbouring steps of one column: 2, 4, 8 or 16 of them. Integers are signed there.
// Those of under 8 bits lie so that a shift and a mask leave four neighbours as the word's bytes:
//
//   byte       3     2     1     0
//   4 bits    7 3   6 2   5 1   4 0
#pragma once

#include <string_view>

#include "formats/tensor/tensor.h"

namespace mlpk::kernels {

// Where matrices lie within a tensor, in elements.
struct Matrices {
  int64_t count = 1;
  int64_t stride = 0;
  int64_t depth = 0;
  int64_t depth_stride = 0;
  int64_t columns = 0;
  int64_t column_stride = 1;
};

inline constexpr std::string_view kInPanels = "in panels";  // for Schedule::weights

Tensor pack_panels(const Tensor& source, const Matrices& matrices, int panel);
Tensor pack_words(const Tensor& source, const Matrices& matrices, int panel);  // gives i32

// What pack_words() takes off an integer to make it signed.
inline int64_t middle_of(DType dtype) {
  return is_unsigned(dtype) ? int64_t{1} << (info(dtype).bits - 1) : 0;
}

}  // namespace mlpk::kernels
