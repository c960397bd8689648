// SHA-256 digests, as 64 lower-case hexadecimal digits.
#pragma once

#include <string>

#include "formats/base/file.h"

namespace mlpk {

std::string sha256(const Chunks& chunks);
inline std::string sha256(const Bytes& bytes) { return sha256(Chunks{bytes}); }

}  // namespace mlpk
