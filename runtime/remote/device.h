// A device that runs the agent: what it holds, and calls of its functions.
#pragma once

#include <string>
#include <vector>

#include "formats/base/text.h"
#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"
#include "runtime/remote/link.h"

namespace mlpk::remote {

struct CallResult {
  std::vector<Tensor> outputs;
  std::vector<double> milliseconds;  // of each repetition
};

struct StepTime {
  double milliseconds = 0;
  int64_t runs = 0;
};

class Device {
 public:
  // Connects and reads what the device holds.
  Device(const std::string& url, Clock::duration timeout, Notes note);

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

  // Each step's time over `repeat` calls from cleared state. Steps that the agent has no room for take more
  // requests.
  std::vector<StepTime> profile(const manifest::Descriptor& package, const manifest::Function& function,
                                const std::vector<Tensor>& inputs, size_t steps, int repeat);

 private:
  Request request_for(const manifest::Descriptor& package, const manifest::Function& function,
                      const std::vector<Tensor>& inputs, int repeat,
                      const mlpk_remote_steps* steps = nullptr) const;
  double milliseconds(uint64_t ticks) const;
  [[noreturn]] void refuse(const manifest::Function& function, const std::vector<Tensor>& inputs,
                           int status) const;

  Link link_;
  mlpk_remote_welcome welcome_{};
  std::vector<manifest::Descriptor> packages_;
  std::vector<Request> since_reset_;
};

}  // namespace mlpk::remote
