// What goes into a package's image, and how its containers start.
#pragma once

#include <string>

#include "formats/oci/image.h"
#include "formats/package/package_file.h"

namespace mlpk::cli {

struct ImageRequest {
  oci::Reference name;
  std::string architecture;          // as OCI or --target spells it; empty for this machine's
  const char* public_key = nullptr;  // PEM text, against which the server checks the package when it starts
};

// `bytes` are the package's. Fails where there is no runtime for the architecture, or no code in the package.
oci::Image image_of(const PackageFile& package, const Bytes& bytes, const ImageRequest& request);

}  // namespace mlpk::cli
