#include "formats/tensor/minifloat.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/base/error.h"

namespace mlpk {
namespace {

constexpr int kNone = -1;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Codes are magnitudes, except the NaN of the types that spend negative zero on it.
struct Format {
  int mantissa_bits;
  int bias;
  int sign;
  int largest;
  int infinity;
  int nan;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case DType::BF16: return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::F8E4M3FN: return {3, 7, 0x80, 0x7e, kNone, 0x7f};
    case DType::F8E4M3FNUZ: return {3, 8, 0x80, 0x7f, kNone, 0x80};
    case DType::F8E5M2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::F8E5M2FNUZ: return {2, 16, 0x80, 0x7f, kNone, 0x80};
    case DType::F4E2M1: return {1, 1, 0x8, 0x7, kNone, kNone};
    default: bug("{} is not a small float", name(dtype));
  }
}

// E8M0 is a bare exponent: no sign, no zero, and 0xff for NaN.
uint16_t encode_power_of_two(double value, bool saturate) {
  if (std::isnan(value) || value < 0) return 0xff;
  if (value == 0) return saturate ? 0 : 0xff;
  const int code = std::isinf(value) ? 0xff : std::max(0, std::ilogb(value / 1.5) + 128);
  return std::min(code, saturate ? 0xfe : 0xff);
}

}  // namespace

double decode_minifloat(DType dtype, uint16_t bits) {
  if (dtype == DType::F8E8M0) return bits == 0xff ? kNan : std::ldexp(1.0, bits - 127);
  const Format format = format_of(dtype);
  const int code = bits & (format.sign - 1);
  const double sign = (bits & format.sign) != 0 ? -1 : 1;
  if (code == format.infinity) return sign * HUGE_VAL;
  if (code > format.largest || bits == format.nan) return kNan;
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int significand = code - ((exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(significand, exponent - format.bias - format.mantissa_bits);
}

uint16_t encode_minifloat(DType dtype, double value, bool saturate) {
  if (dtype == DType::F8E8M0) return encode_power_of_two(value, saturate);
  const Format format = format_of(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kNone ? format.sign : format.nan | sign;

  int code = format.largest + 1;
  if (std::isfinite(value)) {
    const int exponent = value == 0 ? 1 : std::max(std::ilogb(value) + format.bias, 1);
    const double steps = std::ldexp(std::fabs(value), format.mantissa_bits + format.bias - exponent);
    code = ((exponent - 1) << format.mantissa_bits) + static_cast<int>(std::nearbyint(steps));
  }
  if (code > format.largest) {
    if (saturate || format.nan == kNone) return format.largest | sign;
    return (format.infinity == kNone ? format.nan : format.infinity) | sign;
  }
  return code == 0 && format.nan == format.sign ? 0 : code | sign;
}

}  // namespace mlpk
