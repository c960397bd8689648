// A function's inputs, from what a model of any format declares and the user's options.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "packager/import/import.h"
#include "packager/ir/builder.h"

namespace mlpk::import {

struct TranslationBase;

// Makes the graph's free symbols and parameters. docs/shapes.md has the rules. Gives the parameters and the
// constants from --const by name, except for the inputs that have a problem.
std::map<std::string, ir::Value> bind_inputs(TranslationBase& translation,
                                             const std::vector<DeclaredInput>& inputs);

// A free axis that has a batch's name or place. Without a size it is 1, unless the graph shows it to be no
// batch.
struct LikelyBatch {
  int axis = 0;
  bool is_default = false;  // no option gives its size
};
std::map<std::string, LikelyBatch> likely_batches(const std::vector<DeclaredInput>& inputs,
                                                  const Options& options);

// Asks for the size of such an axis, along which `node` combines positions.
[[noreturn]] void refuse_as_batch(const DeclaredInput& input, int axis, const std::string& node);

}  // namespace mlpk::import
