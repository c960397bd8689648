// What all the stages of a calibration work with.
#pragma once

#include "formats/base/processors.h"
#include "packager/calibrate/model.h"
#include "packager/calibrate/outputs.h"
#include "packager/calibrate/trial.h"

namespace mlpk::calibrate {

struct Bench {
  const Model& model;
  const std::vector<Output>& outputs;
  const Trial& floats;  // of hooked_module()
  const Samples& samples;
  const package::BuildRequest& request;
  std::function<Trial(const ir::Module&)> build;
};

// Runs as many samples at once as there are jobs, and hands over their results in order.
template <class Run, class Take>
void in_waves(const Bench& bench, std::span<const Sample> samples, std::string_view activity, const Run& run,
              const Take& take) {
  const auto jobs = static_cast<size_t>(bench.request.jobs);
  for (size_t first = 0; first < samples.size(); first += jobs) {
    bench.request.progress(fmt::format("{}: sample {} of {}", activity, first + 1, samples.size()));
    std::vector<decltype(run(samples[0]))> wave(std::min(jobs, samples.size() - first));
    in_parallel(wave.size(), bench.request.jobs, [&](size_t i) { wave[i] = run(samples[first + i]); });
    std::ranges::for_each(wave, take);
  }
}

}  // namespace mlpk::calibrate
