// What the protocol calls a model is one function of a package.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "mlpk/loader.hpp"

namespace mlpk::serve {

// Runners end the calls that go on past this. A package asks on the calling thread, so each has its own.
inline thread_local auto call_deadline = std::chrono::steady_clock::time_point::max();

// A package's instances. All share its code and weights, and each has a workspace. There are only ever as
// many as were in use at once.
class RunnerPool {
 public:
  struct GiveBack {
    RunnerPool* pool;
    void operator()(Runner* runner) const;
  };
  using Lease = std::unique_ptr<Runner, GiveBack>;  // must not outlive the pool

  RunnerPool(Package package, uint32_t threads) : package_(std::move(package)), threads_(threads) {}

  // The runner may hold the state of whoever had it before.
  Lease take();

 private:
  Package package_;
  uint32_t threads_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
  size_t made_ = 0;
};

struct Model {
  std::string name;
  std::vector<std::string> other_names;
  std::string version;
  std::string variant;
  manifest::Function function;  // as requests see it, without the bytes of its strings
  manifest::Function whole;
  bool stateful = false;
  std::shared_ptr<RunnerPool> runners;
};

struct PackageSource {
  std::string path;
  std::optional<std::string> name;  // in place of the package's own
};

// Fails for a package whose functions could not be called as it is.
void require_no_imports(const manifest::Manifest& manifest, const std::string& path);

// Checks and loads every package, so that whatever cannot be served fails here. A model's name is
// PACKAGE.FUNCTION, or PACKAGE where that has one function. It also answers to the longer form, and to
// FUNCTION alone where no other model does. `public_key` is as in mlpk_open_options.
std::vector<Model> load_models(const std::vector<PackageSource>& sources, const char* public_key,
                               uint32_t threads);

// Refuses an unknown name, with suggestions.
const Model& find_model(const std::vector<Model>& models, const std::string& name);

}  // namespace mlpk::serve
