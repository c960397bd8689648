// Running a package that was built for another machine. Every target's sources fall back to plain C on the
// same layout of weights, so they compile for this one.
#pragma once

#include <memory>

#include "runtime/loader/package.h"

namespace mlpk::cli::lazy {

// Compiles the target's sources in memory, and links them.
std::shared_ptr<const loader::Code> compile_and_link(const loader::OpenPackage& package,
                                                     const manifest::Target& target);

// Links the package's own objects if it has any for this machine. Otherwise it says so, compiles the sources
// of one target in memory, and links those.
std::shared_ptr<const loader::Code> link_or_compile(const loader::OpenPackage& package);

}  // namespace mlpk::cli::lazy
