// Compressed request bodies.
#pragma once

#include <string_view>

#include "formats/base/file.h"

namespace mlpk::serve {

// Undoes a Content-Encoding, which may be empty, "identity", "gzip" or "deflate". Refuses any other, damage,
// and a result of more than `limit` bytes.
Bytes decode_body(Bytes body, std::string_view encoding, size_t limit);

}  // namespace mlpk::serve
