// Everything under targets/T: sources, objects, the static library and the loader's code.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/package/package_file.h"
#include "packager/interface/interface.h"
#include "packager/package/contents.h"
#include "packager/package/limits.h"

namespace mlpk::package {

struct TargetSources {
  const target::Target& target;
  const emit::TargetCode& code;
  const interface::TargetInterface& interface;
  std::string weights_section;  // empty for the usual one
  Limits limits;
};

// Compiles on up to `jobs` threads, audits the objects, checks the limits, and adds the target's files, its
// symbols and its entry in the manifest. The manifest already has its name and functions.
void add_target(const TargetSources& sources, int jobs,
                const std::function<void(const std::string&)>& progress, Contents& contents);

// A stand-alone libNAME.so, with the weights in it, for writing to `destination`.
Bytes link_shared_library(const PackageFile& package, const manifest::Target& target,
                          const std::string& destination);

}  // namespace mlpk::package
