// Imports the nodes of one subgraph: a signature's, a branch, a loop's body or a composite's.
//
// A node that cannot be compiled adds a problem, and import goes on with the nodes that do not need it.
#pragma once

#include <exception>
#include <map>
#include <string>
#include <vector>

#include "formats/tflite/model.h"
#include "packager/eval/known.h"
#include "packager/import/budget.h"
#include "packager/ir/builder.h"

namespace mlpk::import::lite {

// Thrown for what cannot be built because of a problem that is already recorded.
class Blocked : public std::exception {};

// What a tensor holds: a value or, if it is a resource, the name of a variable.
struct Datum {
  ir::Value value;
  std::string variable;
};

// What all scopes of one function share.
struct Translation {
  // The budget has been started on the graph.
  Translation(const tflite::Model& source, ir::Graph& graph, Budget& file_budget)
      : model(source),
        budget(file_budget),
        builder(graph, [&file_budget] { file_budget.spend_on_graph(); }),
        known(budget.model_bytes()) {}

  const tflite::Model& model;
  Budget& budget;
  ir::Builder builder;
  eval::Known known;
  std::map<std::string, ir::Value> variables;  // what each holds at this point of the call
  std::vector<std::string> problems;
  std::map<std::string, ir::FunctionPtr> operators;  // that the user computes
};

// The subgraph's outputs. An argument may be empty if a problem stands in its way. Throws Blocked if any
// node failed. The subgraph has been through survey(), which checks its index and bounds its nesting.
std::vector<Datum> import_subgraph(Translation& translation, int index, const std::vector<Datum>& arguments);

// `node 3 (CONV_2D, giving "relu_1")`
std::string describe_node(const tflite::Model& model, int subgraph, size_t position);

// Why the node cannot be imported whatever its inputs are, or nothing.
std::string why_unsupported(const tflite::Subgraph& graph, const tflite::Operator& node);

}  // namespace mlpk::import::lite
