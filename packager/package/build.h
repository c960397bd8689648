// From a program to a package.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "packager/compile.h"
#include "packager/compose/program.h"
#include "packager/package/limits.h"
#include "runtime/feed/reading.h"

namespace mlpk::package {

struct BuildRequest {
  std::vector<target::Target> targets;
  CompileOptions compile;      // its prefix is the package's name
  spec::BuildOptions options;  // as the manifest records them
  std::optional<std::string> version, description, license;
  std::optional<double> test_tolerance;
  std::map<std::string, Limits> limits;  // by target
  std::vector<std::string> calibration;  // the values of --calibrate
  feed::Reading reading;                 // of those
  int jobs = 1;                          // has no effect on the package's bytes

  // Told what is being done, by one thread at a time.
  std::function<void(const std::string& activity)> progress = [](const std::string&) {};
  Notes note = [](const std::string&) {};

  Limits limits_of(const std::string& name) const {
    return limits.contains(name) ? limits.at(name) : Limits{};
  }
};

// Writes the package to `file`, which the caller commits, and gives its manifest.
manifest::Manifest build(const compose::Program& program, const BuildRequest& request, OutputFile& file);

}  // namespace mlpk::package
