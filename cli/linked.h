// Finding a function among the packages that were linked into a library, a program or a device.
#pragma once

#include <span>
#include <string>

#include "formats/package/manifest.h"

namespace mlpk::cli {

struct LinkedFunction {
  const manifest::Descriptor& package;
  const manifest::Function& function;
};

// A function is named alone, or as PACKAGE.FUNCTION where several packages have that name. An empty name
// stands for the only function.
LinkedFunction find_linked(std::span<const manifest::Descriptor> packages, const std::string& name,
                           const std::string& origin);

}  // namespace mlpk::cli
