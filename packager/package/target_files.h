// Everything under targets/T: sources, objects, the static library and the loader's code.
#pragma once

#include <string>

#include "formats/package/package_file.h"
#include "packager/interface/interface.h"
#include "packager/package/build.h"
#include "packager/package/contents.h"

namespace mlpk::package {

// Compiles the code, audits the objects, checks the limits, and adds the target's files, its symbols and its
// entry in the manifest. The manifest already has its name and functions.
void add_target(const BuildRequest& request, const target::Target& machine, const emit::TargetCode& code,
                const interface::TargetInterface& interface, Contents& contents);

// A stand-alone libNAME.so, with the weights in it, for writing to `destination`.
Bytes link_shared_library(const PackageFile& package, const manifest::Target& target,
                          const std::string& destination);

}  // namespace mlpk::package
