// Holds narrowed and disturbed models against the float one.
#pragma once

#include "packager/calibrate/survey.h"

namespace mlpk::calibrate {

// On the held-out samples.
std::vector<Verdict> compare(const Bench& bench, const ir::Module& narrowed);

// What a format does to a layer.
struct Disturbance {
  Inputs inputs = Inputs::Floats;  // to which its input is rounded
  Channels deviations;             // of the noise that is added to its result; none if it is not tried
};

// For each layer, the sum of the squares of the outputs' errors when it alone is disturbed.
std::vector<double> disturb(const Bench& bench, const Survey& found,
                            const std::vector<Disturbance>& disturbances);

}  // namespace mlpk::calibrate
