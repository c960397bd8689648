// Layers that wrap their files in a tar, as ModelPack's tools write by default.
#pragma once

#include "formats/base/spool.h"
#include "formats/oci/content.h"

namespace mlpk::oci {

bool is_tar_layer(const ContentDescriptor& layer);

// Writes the layer's only .mlpk file or, of several, the one called `file_name`. No name in it becomes a
// path.
void unpack_package(const Bytes& layer, std::string_view file_name, std::string_view origin, Spool& into);

}  // namespace mlpk::oci
