// The generated code of a package's functions for one target, before entry points are put around it.
//
// Each function has a body, a hidden global with this C signature:
//
//   int BODY(const mlpk_frame *frame);
//
// The entry points check what the caller gave them, fill the frame and call the body. The body trusts
// the frame, runs the kernels, and returns a status. An internal function is a static body that other
// bodies call.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "packager/ctext/source_file.h"
#include "packager/lower/summary.h"

namespace mlpk::emit {

struct TargetCode {
  std::vector<lower::FunctionCode> functions;  // the public ones
  std::vector<lower::FunctionCode> imports;    // with only their names and signatures
  std::map<std::string, std::string> externs;  // the declaration of each of the user's functions, by symbol
  std::map<std::string, std::map<std::string, std::string>> schedules;  // by kernel, and then by variant
  std::vector<SourceFile> sources;  // bodies, kernels and the prelude's headers
  lower::Weights weights;
};

}  // namespace mlpk::emit
