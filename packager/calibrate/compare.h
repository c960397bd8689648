// Holds narrowed and disturbed models against the float one.
#pragma once

#include "packager/calibrate/distance.h"
#include "packager/calibrate/survey.h"

namespace mlpk::calibrate {

// On the held-out samples.
std::vector<Verdict> compare(const Bench& bench, const ir::Module& narrowed);

// For each layer, the sum of the squares of the outputs' errors when it alone is disturbed: its input is
// rounded, and noise like that of its weights is added to its result.
std::vector<double> disturb(const Bench& bench, const Survey& found, const Choices& choices);

}  // namespace mlpk::calibrate
