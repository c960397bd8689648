// A container image as a tar of an OCI layout. The same image gives the same bytes.
#pragma once

#include <string>
#include <vector>

#include "formats/oci/generated/image.h"
#include "formats/oci/reference.h"
#include "formats/package/archive.h"

namespace mlpk::oci {

struct Layer {
  std::string origin;            // for the image's history
  std::vector<NewMember> files;  // by their paths from the root, in any order; folders are implied
};

struct Image {
  Reference name;
  std::string architecture;
  ContainerDefaults defaults;
  std::vector<Layer> layers;
};

// Files belong to root, and everyone may read them. Layers are not compressed, and their files are written
// from where they lie. The tar also has the list that older versions of Docker want. Gives the manifest's
// digest.
std::string write_image(const Image& image, OutputFile& file);

}  // namespace mlpk::oci
