// What importing one file may take. Functions that call each other, loops that unroll and tables that are
// shared can make a small file arbitrarily large. Whatever goes over throws OverLimit.
#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/base/allowance.h"
#include "packager/ir/graph.h"

namespace mlpk::import {

class Budget {
 public:
  Budget(int64_t file_bytes, int64_t file_nodes);

  // Turns to a new graph, which is still empty. `constants` are the user's, and add to the model's size,
  // which this gives.
  int64_t start(const ir::Graph& graph, const std::map<std::string, Tensor>& constants);

  // For one of the model's nodes, each time that it is imported.
  void spend_on_node();

  // For text and lists that are read or copied.
  void spend_on_bytes(size_t bytes);
  Allowance& bytes() { return bytes_; }

  // For what the graph has gained since the last time.
  void spend_on_graph();

 private:
  double bytes_of(const ir::Node& node);
  double bytes_if_new(const Tensor& tensor);

  int64_t model_bytes_;
  Allowance nodes_;
  Allowance bytes_;
  Allowance algebra_;
  const ir::Graph* graph_ = nullptr;
  size_t paid_nodes_ = 0;
  int64_t paid_effort_ = 0;
  std::set<std::pair<const std::byte*, size_t>> paid_tensors_;
};

// For a subgraph or a function that lies within `depth` - 1 others.
void check_nesting(int depth);

// Before a count that a few bytes can make any size becomes a vector. Throws a plain Error.
void check_list_length(int64_t length);

}  // namespace mlpk::import
