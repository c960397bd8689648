// As much of the zip format as .npz needs: stored and deflated members, and 64-bit sizes.
// libarchive's zip code is not used because linking it brings in four more compressors and a cipher.
#pragma once

#include <string>
#include <vector>

#include "formats/archive.h"

namespace mlpk {

bool looks_like_zip(const Bytes& bytes);

// Checks each member's CRC. Stored members are slices of `bytes`.
std::vector<Member> read_zip(const Bytes& bytes, const std::string& origin);

// Stores the members uncompressed, with a fixed time.
Chunks write_zip(const std::vector<NewMember>& members);

}  // namespace mlpk
