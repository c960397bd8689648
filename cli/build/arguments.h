// The flags of `mlpack build`, and what they ask for.
#pragma once

#include "cli/build/targets.h"
#include "cli/command.h"
#include "cli/run/reading.h"
#include "packager/package/build.h"

namespace mlpk::cli {

struct BuildArguments {
  Values models, shapes, dims, bounds, constants, states, features, bindings, test_vectors, disabled_passes,
      schedules, calibration;
  TargetArguments machine;
  ReadingArguments reading;
  Value output, name, jobs, optimize, weights, precision, test_tolerance, dump_ir, depfile, task, context,
      onnx, pictures, stream, quantize, max_error;
  bool integer_io = false;
  bool no_vectors = false;
  bool check = false;
};

// They point into `a`.
std::vector<Flag> build_flags(BuildArguments& a);

// Each of the bounds is VALUE=MAX by now.
package::BuildRequest build_request(const BuildArguments& arguments);

// The files of constants are added to `files`.
import::Options import_options(const BuildArguments& arguments, const spec::BuildOptions& recorded,
                               Values& files);

// Whether the model is a folder, and no list of files. Fails for arguments that do not go with what it is.
bool builds_a_folder(const BuildArguments& arguments);

}  // namespace mlpk::cli
