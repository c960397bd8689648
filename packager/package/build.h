// From model files to a package.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/file.h"
#include "formats/manifest.h"
#include "packager/compile.h"
#include "packager/import/import.h"
#include "packager/package/limits.h"

namespace mlpk::package {

struct ModelFile {
  std::string function;
  std::string path;
  std::vector<std::string> test_vectors;  // the user's files; without any, seeded ones are made
};

struct BuildRequest {
  std::vector<ModelFile> models;
  std::vector<target::Target> targets;
  import::Options import;
  CompileOptions compile;      // its prefix is the package's name
  spec::BuildOptions options;  // as the manifest records them
  std::optional<double> test_tolerance;
  std::map<std::string, Limits> limits;  // by target
  int jobs = 1;                          // has no effect on the package's bytes

  // Told what is being done, by one thread at a time.
  std::function<void(const std::string& activity)> progress = [](const std::string&) {};
};

// Writes the package to `file`, which the caller commits, and gives its manifest.
manifest::Manifest build(BuildRequest request, OutputFile& file);

}  // namespace mlpk::package
