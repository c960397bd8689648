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

// NAME=VALUE flags by name. `form` shows one, and ends with FILE if the values are paths.
std::map<std::string, std::string> assignments(const Values& texts, std::string_view flag,
                                               std::string_view form);

package::BuildRequest build_request(const BuildArguments& arguments);

// The files of constants are added to `files`.
import::Options import_options(const BuildArguments& arguments, const spec::BuildOptions& recorded,
                               Values& files);

// The one model that is a folder, if any is. Fails for flags that are only for a folder, or not for one.
Value find_folder(const BuildArguments& arguments);

std::vector<compose::ModelFile> model_files(const BuildArguments& arguments);

}  // namespace mlpk::cli
