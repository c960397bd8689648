// Bytes as OCI images and registries address them. The documents' types come from formats/schema/oci.yaml.
#pragma once

#include <string>
#include <string_view>

#include "formats/base/file.h"
#include "formats/oci/generated/oci.h"
#include "formats/value/json.h"

namespace mlpk::oci {

inline constexpr std::string_view kManifestType = "application/vnd.oci.image.manifest.v1+json";
inline constexpr std::string_view kIndexType = "application/vnd.oci.image.index.v1+json";
inline constexpr std::string_view kImageConfigType = "application/vnd.oci.image.config.v1+json";

// "sha256:" and 64 lower-case hexadecimal digits, which is the only kind of digest in use here.
std::string digest_of(const Chunks& content);
bool is_digest(std::string_view text);

struct Blob {
  ContentDescriptor descriptor;
  Chunks content;
};

Blob make_blob(std::string_view media_type, Chunks content);

template <value::Object T>
Blob json_blob(std::string_view media_type, const T& document) {
  return make_blob(media_type, {Bytes(value::to_json(document, value::JsonStyle::Compact))});
}

}  // namespace mlpk::oci
