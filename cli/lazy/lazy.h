// What `run` does about a package that the loader cannot run by itself: one that imports from others, or that
// has no code for this machine.
#pragma once

#include <string>

#include "cli/command.h"
#include "mlpk/loader.hpp"

namespace mlpk::cli::lazy {

struct Arguments {
  Values folders;
  Value wait;
};

// A package whose runners can call `function`: `package` itself if it needs nothing more. `options` are those
// that it was opened with, and hold for every package that is found.
Package link(const Package& package, const std::string& function, const Arguments& arguments,
             const mlpk_open_options& options);

}  // namespace mlpk::cli::lazy
