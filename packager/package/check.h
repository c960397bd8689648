// `mlpack build --check`: every function of a program against the interpreter, as text for people.
#pragma once

#include <string>

#include "packager/package/build.h"

namespace mlpk::package {

struct CheckSummary {
  std::string text;                    // what was run, what was skipped, and each departure
  std::vector<std::string> departing;  // the functions
  size_t checked = 0;                  // how many could be run
};

// The inputs are those of the test vectors: the user's, or else seeded ones.
CheckSummary check_program(const compose::Program& program, const BuildRequest& request);

}  // namespace mlpk::package
