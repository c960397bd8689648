#include "formats/base/sha256.h"

// The direct functions are used because EVP's first call reads configuration files and sets up providers,
// which takes longer than opening a small package.
#define OPENSSL_API_COMPAT 0x10101000L
#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

namespace mlpk {

std::string sha256(const Chunks& chunks) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const Bytes& chunk : chunks) SHA256_Update(&context, chunk.data(), chunk.size());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &context);

  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace mlpk
