// From built packages to one package that holds them all.
//
// The members' objects are taken as they are. What is new is a thin package around them: an instance that
// holds theirs, entry points that hand on to theirs, and a metadata module that lists every function.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/package/package_file.h"

namespace mlpk::link {

struct Request {
  std::string name;                       // a c_identifier()
  std::span<const PackageFile> packages;  // at least one. A linked one stands for its members.
  std::vector<std::string> targets;       // those to keep; with none, all the packages must have the same
};

// Checks the packages' digests and symbols, writes the result to `file`, which the caller commits, and gives
// its manifest.
manifest::Manifest link(const Request& request, OutputFile& file);

}  // namespace mlpk::link
