// Log-mel features, as Whisper's feature extractor computes them.
#pragma once

#include "packager/tasks/building.h"
#include "packager/tasks/folder.h"

namespace mlpk::tasks {

struct Mel {
  int64_t rate = 0;
  int64_t hop = 0;
  int64_t fft = 0;
  int64_t frames = 0;  // of a window
  int64_t bands = 0;

  int64_t hops_in_a_frame() const { return (fft + hop - 1) / hop; }
};

Mel read_mel(Folder& folder);

// The part MLPK_PART_MEL: (samples: f32[count + hops_in_a_frame - 1, hop]) -> (log10 of the energies:
// f32[count, bands])
ir::FunctionPtr mel_part(const Mel& mel);

// (samples: f32[n], up to a window) -> (input_features: f32[1, bands, frames])
ir::FunctionPtr mel_stage(const Mel& mel);

// "samples", at that rate.
ir::Port samples_input(const Dim& count, int64_t rate);

}  // namespace mlpk::tasks
