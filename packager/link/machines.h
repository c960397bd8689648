// The targets of a link, which every package must have, and have alike.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/package/package_file.h"
#include "packager/interface/linked.h"

namespace mlpk::link {

using interface::Machine;

// The `wanted` targets or else all, in the first package's order. Fails where a package lacks one, or was
// built for another CPU, float ABI or set of variants.
std::vector<Machine> choose_machines(std::span<const PackageFile> packages,
                                     std::span<const std::string> wanted);

// Whether a manifest's text may go as one word into a path, a Makefile or a command line.
bool is_plain_word(std::string_view text);

}  // namespace mlpk::link
