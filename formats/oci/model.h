// A package as a CNCF ModelPack artifact: a configuration, and the package's bytes as the one layer.
#pragma once

#include <string_view>

#include "formats/base/spool.h"
#include "formats/oci/content.h"
#include "formats/package/manifest.h"

namespace mlpk::oci {

struct ModelArtifact {
  Blob layer;
  Blob config;
  Blob manifest;
};

// The same package gives the same digests: no time or file name is recorded.
ModelArtifact model_artifact(const Bytes& package, const manifest::Manifest& manifest);

// The same layer with the types of an image, for a registry that lists the types it takes.
ModelArtifact plain_artifact(const ModelArtifact& model, const manifest::Manifest& manifest);

// The layer that holds the package, also where another tool pushed it beside other files. Among several
// packages it is the one called `file_name`. Fails, naming `origin`, for an image, an index or a wrong
// digest.
ContentDescriptor package_layer(std::string_view manifest_json, std::string_view file_name,
                                std::string_view origin);

// Whether a layer wraps its files in a tar, as ModelPack's tools do by default.
bool is_tar_layer(const ContentDescriptor& layer);

// Writes such a layer's package, which is chosen in the same way. No name in it becomes a path.
void unpack_package(const Bytes& layer, std::string_view file_name, std::string_view origin, Spool& into);

}  // namespace mlpk::oci
