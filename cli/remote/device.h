// A device that runs the agent: what it holds, and calls of its functions.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/remote/link.h"
#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk::cli::remote {

struct DeviceArguments {
  Value url, timeout;
};

// --remote and --timeout, added to a command's own.
Command with_device_flags(Command command, DeviceArguments& arguments);

// Whether --remote is given. Refuses --timeout without it.
bool is_given(const DeviceArguments& arguments);

struct CallResult {
  std::vector<Tensor> outputs;
  std::vector<double> milliseconds;  // of each repetition
};

class Device {
 public:
  // Connects and reads what the device holds.
  explicit Device(const DeviceArguments& arguments);

  const std::string& name() const { return link_.name(); }
  const std::vector<manifest::Descriptor>& packages() const { return packages_; }

  // Fails with suggestions.
  const manifest::Descriptor& package(const std::string& wanted) const;

  // The device's copy of a package. Fails unless that is the same build.
  const manifest::Descriptor& copy_of(const manifest::Manifest& manifest) const;

  // Without a clock, times are of the whole exchange.
  bool has_clock() const { return welcome_.ticks_per_second != 0; }

  // The next call finds the state cleared, as the first does.
  void reset() { since_reset_.clear(); }

  // `function` has the name of one of `package`, which is one of packages().
  CallResult call(const manifest::Descriptor& package, const manifest::Function& function,
                  const std::vector<Tensor>& inputs, int repeat = 1);

 private:
  [[noreturn]] void refuse(const manifest::Function& function, const std::vector<Tensor>& inputs,
                           int status) const;

  Link link_;
  mlpk_remote_welcome welcome_{};
  std::vector<manifest::Descriptor> packages_;
  std::vector<Request> since_reset_;
};

}  // namespace mlpk::cli::remote
