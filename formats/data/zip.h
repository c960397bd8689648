// Zip files, for .npz, through libzip.
#pragma once

#include <string>
#include <vector>

#include "formats/package/archive.h"

namespace mlpk {

bool looks_like_zip(const Bytes& bytes);

// Checks each member's CRC.
std::vector<Member> read_zip(const Bytes& bytes, const std::string& origin);

// Stores the members uncompressed, with a fixed time.
Chunks write_zip(const std::vector<NewMember>& members);

}  // namespace mlpk
