// From the flags of `mlpack build` that concern machines to targets and their limits.
#pragma once

#include "cli/command.h"
#include "packager/package/build.h"

namespace mlpk::cli {

struct TargetArguments {
  Values targets, variants;
  Values cpus, float_abis, max_ram, max_flash;  // each VALUE, or TARGET=VALUE
  Value weights_section;
  bool scalar = false;
};

// Sets the request's targets and limits, and records the choices in its options.
void choose_targets(const TargetArguments& arguments, package::BuildRequest& request);

}  // namespace mlpk::cli
