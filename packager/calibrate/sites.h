// A site is a value that could be stored in bytes. It lies where the layers that read it have their input
// made, before any padding, pooling or reshaping on the way:
//
//   conv -> bias -> relu -> [site] -> max pool -> conv
//                              \----> pad ------> conv
//
// A small processor has no room for floats between layers. There the large results of convolutions are sites
// too, and so are the sums of two sites.
#pragma once

#include "packager/calibrate/model.h"

namespace mlpk::calibrate {

// The model has its layers already, which are those that these functions reach.
void find_sites(const std::vector<ir::FunctionPtr>& publics, Model& model);

}  // namespace mlpk::calibrate
