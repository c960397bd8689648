// Imports the nodes of one subgraph: a signature's, a branch, a loop's body or a composite's.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/tflite/model.h"
#include "packager/import/translation.h"

namespace mlpk::import::lite {

// What a tensor holds: a value or, if it is a resource, the name of a variable.
struct Datum {
  ir::Value value;
  std::string variable;
};

// What all scopes of one function share.
struct Translation : TranslationBase {
  const tflite::Model& model;
  std::map<std::string, ir::Value> variables;               // what each holds at this point of the call
  std::vector<std::pair<std::string, ir::Value>> memories;  // see Context::remember()
};

// The subgraph's outputs. An argument may be empty if a problem stands in its way. Throws Blocked if any
// node failed. The subgraph has been through survey(), which checks its index and bounds its nesting.
std::vector<Datum> import_subgraph(Translation& translation, int index, const std::vector<Datum>& arguments);

// `node 3 (CONV_2D, giving "relu_1")`
std::string describe_node(const tflite::Model& model, int subgraph, size_t position);

// Why the node cannot be imported whatever its inputs are, or nothing.
std::string why_unsupported(const tflite::Subgraph& graph, const tflite::Operator& node);

}  // namespace mlpk::import::lite
