// The checks that keep one member from standing in for another. Each failure names both and the way out.
#pragma once

#include <span>
#include <string>

#include "packager/link/system.h"

namespace mlpk::link {

// No two of the packages, their members and the result have one name, even in another letter case, since
// their macros and on some file systems their headers would.
void check_package_names(const std::string& name, std::span<const PackageFile> packages);

// No symbol, macro or type is defined twice. Prefixes alone do not ensure it: `a` may have a function
// `b_init` beside a package `a_b`. `files` are the gathered ones.
void check_c_names(const System& system, std::span<const package::Item> files);

void check_paths(std::span<const package::Item> files);

}  // namespace mlpk::link
