// What the interpreter says of a graph's probes on one call.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "formats/tensor/compare.h"
#include "packager/check/probes.h"

namespace mlpk::check {

using Tensors = std::vector<Tensor>;

struct Finding {
  const Probe* probe = nullptr;
  Comparison difference;
};

class Reference {
 public:
  // `nodes` is for one node's result, and `outputs` for a loop's or a call's, which are whole graphs.
  Reference(const ir::Graph& graph, Tensors inputs, Tolerance nodes, Tolerance outputs);

  const ir::Graph& graph() const { return graph_; }        // straightened for these inputs
  const std::vector<bool>& path() const { return path_; }  // equal for calls that have equal graph()s
  const std::vector<Probe>& probes() const { return probes_; }
  const Tensors& inputs() const { return inputs_; }
  const Tensors& outputs() const { return outputs_; }

  // Of a probe, a parameter or a call's argument.
  const Tensor& at(ir::Value value) const { return values_.at(value); }

  Tolerance tolerance_of(ir::Value probe) const;

  // How a probe differs from the interpreter's.
  std::optional<Comparison> drift(ir::Value probe, const Tensor& actual) const;

  // The first probe that is not what the interpreter makes of the compiled code's own operands. `actual` has
  // a tensor for each probe, as below.
  std::optional<Finding> first_wrong(const Tensors& actual) const;

  // The probes that drift, although their operands do not, on the way to `results`; in order.
  std::vector<Finding> origins_of_drift(const ir::Values& results, const Tensors& actual) const;

 private:
  std::map<size_t, Comparison> local_differences(const Tensors& actual, const std::set<size_t>& suspects,
                                                 double nudge) const;

  Tensors inputs_;
  Tolerance node_tolerance_;
  Tolerance output_tolerance_;
  std::vector<bool> path_;
  ir::Graph graph_;
  std::vector<Probe> probes_;
  std::map<ir::Value, size_t> positions_;  // among the probes
  std::map<ir::Value, Tensor> values_;
  Tensors outputs_;
};

}  // namespace mlpk::check
