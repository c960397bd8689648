// A function's inputs, from what a model of any format declares and the user's options.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "packager/import/import.h"
#include "packager/ir/builder.h"

namespace mlpk::import {

struct BoundInputs {
  std::map<std::string, ir::Value> values;          // the parameters, and the constants from --const
  std::map<std::string, std::string> symbol_flags;  // by free symbol: the flag that would fix its size
  std::vector<std::string> problems;                // with the inputs that have no value for that reason
  std::vector<std::string> notes;
};

// Makes the graph's free symbols and parameters. docs/shapes.md has the rules.
BoundInputs bind_inputs(ir::Builder& b, const std::vector<DeclaredInput>& inputs, const Options& options);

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
