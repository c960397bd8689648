// Which values the error is measured on.
//
// Those are a function's float outputs. An output that is chosen, such as a label, the boxes that survive
// suppression or a text, has no distance from another. In its place stand the floats that it is chosen by.
//
// A decoder's logits are put back to the float model's once they are recorded, so both write the same text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "packager/calibrate/hooks.h"

namespace mlpk::calibrate {

// Without --max-error. The order of scores counts for more than their values, and a softmax about doubles the
// error of its logits.
constexpr double kBudgetForValues = 0.05;
constexpr double kBudgetForLogits = 0.1;
constexpr double kBudgetForProbabilities = 0.2;

struct Output {
  std::string name;
  int64_t classes = 0;  // if its rows look like scores
  double usual_budget = kBudgetForValues;
  bool is_forced = false;       // to the float model's values
  std::optional<size_t> whole;  // of which this is one of the concatenated parts
};

// Gives the module with a hook on each of the `outputs` that it finds for the public functions `roots`.
ir::Module with_output_hooks(const ir::Module& module, const std::vector<std::string>& roots,
                             std::vector<Output>& outputs);

}  // namespace mlpk::calibrate
