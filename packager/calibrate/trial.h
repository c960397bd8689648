// A program with hooks, built for this machine and run in this process.
#pragma once

#include "mlpk/loader.hpp"
#include "packager/calibrate/hooks.h"
#include "packager/calibrate/samples.h"
#include "packager/package/build.h"

namespace mlpk::calibrate {

class Trial {
 public:
  // Of the public functions `roots` of `module`, which takes the place of the program's. The package waits on
  // the disk of `destination`.
  Trial(compose::Program program, const ir::Module& module, const std::vector<std::string>& roots,
        const package::BuildRequest& request, const std::string& destination);

  const manifest::Function& function(const std::string& name) const;

  // From fresh state, on this thread. Several threads may call it at once.
  void run(const Sample& sample, const Listener& listener) const;

 private:
  manifest::Manifest manifest_;
  std::optional<Package> package_;
};

}  // namespace mlpk::calibrate
