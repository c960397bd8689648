// The models of an mlpack.yaml, each imported with its own options and with those of the package that fit it.
#pragma once

#include <set>
#include <string>

#include "packager/compose/program.h"
#include "packager/compose/signatures.h"

namespace mlpk::compose {

// The options that a package gives all its functions. It remembers which names those have had.
class SharedOptions {
 public:
  explicit SharedOptions(import::Options options) : options_(std::move(options)) {}

  const Ranges& dims() const { return options_.dims; }

  // Those that name something of this function.
  import::Options fitting(const import::Nameable& names);
  import::Options for_task();
  void saw_dimensions(const ir::Signature& signature);

  // Fails for one that has fitted no function.
  void check_all_used(const Place& root) const;

  std::vector<std::string> free_dimensions;  // of the models so far

 private:
  import::Options options_;
  import::Nameable seen_;
  std::set<std::string> states_;
};

// `operators` has the function for each of the entry's operators. Records the source in `program`.
import::Model import_model(const SpecFile& file, const std::string& function,
                           const std::map<std::string, ir::FunctionPtr>& operators, SharedOptions& shared,
                           Program& program);

// The request's paths are as the file has them.
tasks::Task read_task(const SpecFile& file, const std::string& function, tasks::Request request);

}  // namespace mlpk::compose
