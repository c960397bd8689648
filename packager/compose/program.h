// All that a package is compiled from: its functions as IR, the user's C, and where those came from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "packager/compose/c_module.h"
#include "packager/import/import.h"
#include "packager/ir/function.h"
#include "packager/tasks/task.h"

namespace mlpk::compose {

struct Program {
  ir::Module module;
  ir::Module
      original;  // if `module` has been narrowed, and its test vectors are to show the error: as it was
  std::optional<manifest::Calibration> calibration;
  std::vector<CModule> c_modules;
  std::map<std::string, std::vector<std::string>> test_vectors;  // the user's files, by function
  std::vector<manifest::Source> sources;
  std::vector<manifest::Internal> internals;
  std::map<std::string, std::string> beside;  // by function: see the manifest
  std::vector<std::string> files;             // that were read
  int64_t model_bytes = 0;  // of the models, their external data and the constants bound to them

  std::vector<ir::FunctionPtr> public_functions() const;

  // Records the model's digests and files.
  manifest::Source& add_source(const std::string& function, const import::Model& model,
                               const import::Options& options);

  void add_sources(const std::string& function, const tasks::Task& task);

  // Records that a public function calls one that is not.
  void add_use(const std::string& internal, const std::string& user);
};

struct ModelFile {
  std::string function;
  std::string path;
  std::vector<std::string> test_vectors;
};

// A public function for each file, or for each of its signatures.
Program from_models(const std::vector<ModelFile>& files, const import::Options& options);

// The task's function, with its pieces and its stages beside it. `test_vectors` are FILE or FUNCTION=FILE.
Program from_folder(const tasks::Request& request, const std::vector<std::string>& test_vectors);

// For each public function that has an input with settings for pictures: FUNCTION_picture.
void add_picture_functions(Program& program, const PreprocessingByInput& choices, const Notes& note);

// `shared` has the options that are for each function with such a name. `prefix` is the package's name.
Program from_spec(const SpecFile& file, const import::Options& shared, const std::string& prefix,
                  const PreprocessingByInput& preprocessing = {});

}  // namespace mlpk::compose
