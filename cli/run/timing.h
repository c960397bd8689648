// The timing of whole calls (--bench) and of their kernels (--profile).
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "runtime/loader/tensor_call.h"
#include "runtime/remote/device.h"

namespace mlpk::cli {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The milliseconds of `repeat` calls after a warm-up or, without it, of as many as take about a second.
std::vector<double> benchmark(Runner& runner, const manifest::Function& function,
                              const std::vector<Tensor>& inputs, std::optional<int64_t> repeat);

struct KernelTime {
  manifest::Step step;
  double milliseconds = 0;  // in one call of the function, as a mean
  double share = 0;
  std::optional<double> gflops;  // unknown unless every dimension is at its bound
  std::string schedule;          // on the variant that ran; empty for a call of other code
};

// From each step's time over some calls.
std::vector<KernelTime> kernel_times(const manifest::Function& function, const manifest::TargetFunction& code,
                                     const std::string& variant, const std::vector<Tensor>& inputs,
                                     const std::vector<remote::StepTime>& times, int64_t calls);

// Runs the function on an instance of its own, with the profile hook set.
std::vector<KernelTime> profile(const Package& package, mlpk_options options,
                                const manifest::Function& function, const manifest::TargetFunction& code,
                                const std::vector<Tensor>& inputs, std::optional<int64_t> repeat);

// The slowest first. The JSON is in the order of the steps.
std::string profile_text(const std::vector<KernelTime>& kernels);
value::Node profile_json(const std::vector<KernelTime>& kernels);

}  // namespace mlpk::cli
