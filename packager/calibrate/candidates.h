// The formats that each layer could have, with its weights in them. Those are rounded when first asked for.
#pragma once

#include "packager/calibrate/budget.h"
#include "packager/calibrate/compare.h"

namespace mlpk::calibrate {

class Candidates {
 public:
  Candidates(const Bench& bench, const Survey& found);

  // `rungs` has a position on each layer's ladder.
  Choices choices(const std::vector<size_t>& rungs);
  std::vector<manifest::LayerPrecision> described(const std::vector<size_t>& rungs);

  // This runs the float model once for each layer, to see what its noise does to the outputs.
  std::vector<Ladder> ladders();

 private:
  size_t leader(size_t layer) const;
  const Candidate& worked_out(size_t layer, size_t rung);
  double cost(size_t index, Format format) const;

  const Bench& bench_;
  const Survey& found_;
  double products_ = 0;  // of all layers
  double weights_ = 0;
  std::vector<std::vector<Candidate>> all_;  // by layer and rung
};

}  // namespace mlpk::calibrate
