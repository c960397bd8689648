// What a model keeps from one call to the next: variable tensors, which recurrent layers update, and
// resource variables, which nodes read and assign by name. Both become the state of an instance.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "packager/import/tflite/scope.h"

namespace mlpk::import::lite {

std::string variable_name(const tflite::Model& model, int subgraph, int tensor);
std::string resource_name(const tflite::Operator& var_handle);

struct VariableUse {
  const tflite::TensorInfo* like = nullptr;  // a tensor of its type
  bool assigned = false;
};

// What a subgraph and those that it calls do, found without importing them.
struct Survey {
  std::map<std::string, VariableUse> variables;
  std::set<int> initializers;        // the subgraphs that run once, before the first call
  std::vector<Problem> unsupported;  // a problem for each such node
};

// Fails for calls that are out of range, recursive or too many.
Survey survey(const Translation& translation, int subgraph);

// Gives each variable its value at the start of a call, and makes a state input for each one that is
// assigned. The others are constants.
void open_variables(Translation& translation, const Survey& found);

// Makes the state outputs from the values at the end of the call.
void close_variables(Translation& translation, const Survey& found);

}  // namespace mlpk::import::lite
