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
  ir::Module original;  // `module` before it was narrowed, if its test vectors are to show the error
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

  // The same for a file that is no model, and for all of a task's.
  void add_file(const std::string& function, const std::string& path, const std::string& format);
  void add_sources(const std::string& function, const tasks::Task& task);

  // FUNCTION=FILE, or FILE for the only function that is beside no other.
  void add_test_vector(const std::string& text);

  // Records that a public function calls one that is not.
  void add_use(const std::string& internal, const std::string& user);
};

// A public function for each file, or for each of its signatures: predict if there is only one.
Program from_models(const std::vector<std::string>& paths, const import::Options& options);

// The task's function, with its pieces and its stages beside it.
Program from_folder(const tasks::Request& request);

// For each public function that has an input with settings for pictures: FUNCTION_picture.
void add_picture_functions(Program& program, const PreprocessingByInput& choices, const Notes& note);

// `shared` has the options that are for each function with such a name. `prefix` is the package's name.
Program from_spec(const SpecFile& file, const import::Options& shared, const std::string& prefix,
                  const PreprocessingByInput& preprocessing = {});

}  // namespace mlpk::compose
