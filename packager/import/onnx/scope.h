// Imports the nodes of one ONNX graph: the model's, a branch, a loop's body or a function's.
//
// The nodes that read the outputs of a Problem cannot be built, but are still checked for being supported.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "formats/base/unsupported.h"
#include "packager/import/onnx/datum.h"
#include "packager/import/onnx/operators.h"
#include "packager/import/onnx/schedule.h"
#include "packager/import/translation.h"

namespace mlpk::import {

// What all scopes of one model share.
struct Translation : TranslationBase {
  Translation(const onnx::Model& source, const Options& given, Budget& file_budget);

  const onnx::Model& model;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const onnx::Function*> functions;
};

class Scope {
 public:
  // The scope of the model's graph.
  explicit Scope(Translation& translation);

  Translation& translation() const { return translation_; }

  // Imports a graph whose inputs are defined, and gives its outputs. Throws Blocked if any is missing.
  void define(const std::string& name, std::optional<Datum> datum);  // nullopt: a Problem stands in its way
  std::vector<Datum> import_graph(const onnx::Graph& graph);

  // Appends the nodes of a graph that a node of this scope holds to the builder's current region.
  std::vector<Datum> call(const onnx::Graph& graph, const std::vector<Datum>& arguments);

  bool is_used(const std::string& name) const { return used_.contains(name); }
  // Whether the node being imported is an If that nothing follows but the model's outputs.
  bool at_model_outputs() const { return at_model_outputs_; }
  std::string describe_node(const onnx::Node& node) const;

 private:
  // What a function's call means for the graphs within it.
  struct Frame {
    const onnx::Opsets* opsets = nullptr;
    std::map<std::string_view, const onnx::Attribute*> attributes;  // null for one that is not given
    std::string prefix;                                             // of node names
    std::set<const onnx::Function*> active;                         // the functions whose calls lead here
  };

  Scope(const Scope& caller, const Frame& frame, const Scope* outer);

  Schedule paid_schedule(const onnx::Graph& graph) const;
  std::optional<Datum> find(const std::string& name) const;
  const onnx::Function* find_function(const onnx::Node& node) const;
  int opset_of(const std::string& domain) const;
  const Operator& find_row(const onnx::Node& node) const;
  std::string origin_of(const onnx::Node& node) const;
  onnx::Node with_references_resolved(const onnx::Node& node) const;

  // Imports the first of `nodes`, and as many more as rejoin.h needs. Gives their count.
  size_t import_next(const onnx::Graph& graph, std::span<const onnx::Node* const> nodes);
  void import_node(const onnx::Node& node);
  std::vector<Datum> build(const onnx::Node& node, const std::vector<Datum>& inputs);
  std::vector<Datum> call_function(const onnx::Function& function, const onnx::Node& node,
                                   const std::vector<Datum>& inputs);
  void check_supported(const onnx::Node& node);
  void check_supported(const onnx::Graph& graph);

  Translation& translation_;
  Frame frame_;
  const Scope* outer_ = nullptr;
  int depth_ = 0;
  bool ends_model_ = false;  // whether its graph's outputs are the model's
  bool at_model_outputs_ = false;
  std::map<std::string, std::optional<Datum>> names_;
  std::set<std::string> used_;
};

}  // namespace mlpk::import
