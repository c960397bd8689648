#include "formats/oci/content.h"

#include "formats/base/sha256.h"

namespace mlpk::oci {
namespace {

constexpr std::string_view kAlgorithm = "sha256:";
constexpr size_t kDigits = 64;

}  // namespace

std::string digest_of(const Chunks& content) { return std::string(kAlgorithm) + sha256(content); }

bool is_digest(std::string_view text) {
  return text.starts_with(kAlgorithm) && text.size() == kAlgorithm.size() + kDigits &&
         text.find_first_not_of("0123456789abcdef", kAlgorithm.size()) == std::string_view::npos;
}

Blob make_blob(std::string_view media_type, Chunks content) {
  ContentDescriptor descriptor = {.mediaType = std::string(media_type),
                                  .digest = digest_of(content),
                                  .size = static_cast<int64_t>(total_size(content))};
  return {std::move(descriptor), std::move(content)};
}

}  // namespace mlpk::oci
