// A look-up from start to end: find the packages, check that they fit, and link each one once. How code gets
// into the process is the linker's business, so none of this needs LLVM.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "mlpk/session.h"
#include "runtime/jit/catalogue.h"
#include "runtime/loader/wiring.h"

namespace mlpk::jit {

// Checks the CPU and gives a package's code. It is called with no lock but that package's own.
using Linker = std::function<std::shared_ptr<const loader::Code>(const loader::OpenPackage&)>;

// Safe from any number of threads.
class Session {
 public:
  Session(Sources sources, Linker linker)
      : catalogue_(std::make_shared<Catalogue>(std::move(sources))), linker_(std::move(linker)) {}

  void add_file(const std::string& path) { add(catalogue_->read(path), path); }
  void add(const Bytes& bytes, const std::string& origin) { add(catalogue_->open(bytes, origin)); }

  // For a package that the caller has opened with the session's key.
  void add(std::shared_ptr<const loader::OpenPackage> package) { catalogue_->add(std::move(package)); }

  // A null function stands for all.
  std::shared_ptr<const loader::Wiring> look_up(const std::string& package, const char* function,
                                                double wait_seconds);

  mlpk_session_counts counts() const;

 private:
  std::shared_ptr<const loader::Code> link(const std::shared_ptr<Definition>& definition, const Need& need);

  std::shared_ptr<Catalogue> catalogue_;
  Linker linker_;
  std::atomic<size_t> linked_ = 0;
};

}  // namespace mlpk::jit
