// Which runs of a plan's steps can go by strips, and the bands that they then need.
#pragma once

#include "packager/plan/arena.h"
#include "packager/plan/lines.h"

namespace mlpk::plan {

class BandFinder {
 public:
  BandFinder(const Plan& plan, bool small_processor);

  const std::vector<Lifetime>& lives() const { return lives_; }  // see outer_lifetimes()

  // Null for a step that cannot be a stage.
  const Call* stage(int step) const {
    return uses_[step] ? &std::get<Call>(plan_.steps[step].action) : nullptr;
  }
  int line_axis(int step) const { return uses_[step].value().axis; }

  // The images and bands, with no stages yet, for the steps from `first` to `last`, which can all be stages.
  std::optional<Strips> find(int first, int last) const;

 private:
  const Plan& plan_;
  std::vector<Lifetime> lives_;
  std::vector<std::optional<LineUse>> uses_;  // by step
};

// The most lines that a band gains in a strip of this height, and the bytes that it then takes.
int64_t new_lines(const Strips::Band& band, int64_t height);
int64_t band_bytes(const Strips::Band& band, int64_t height);

// The result's lines before the first, whose strips fill the halos.
int64_t lines_to_fill(const Strips& strips);

}  // namespace mlpk::plan
