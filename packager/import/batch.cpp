#include "packager/import/batch.h"

#include <algorithm>

#include "formats/base/error.h"
#include "packager/ir/rows.h"

namespace mlpk::import {
namespace {

using ir::RowAxes;
using ir::Rows;
using Verdict = Rows::Verdict;

// Each may cost two imports.
constexpr size_t kMostCandidates = 4;

class Search {
 public:
  Search(const std::vector<DeclaredInput>& inputs, const Options& options, const Translate& translate,
         ir::Graph& graph)
      : options_(options), translate_(translate), graph_(graph), ports_(graph.signature.inputs) {
    std::map<std::string_view, const DeclaredInput*> by_name;
    for (const DeclaredInput& input : inputs) by_name[input.name] = &input;
    const std::map<std::string, LikelyBatch> likely = likely_batches(inputs, options);
    for (const ir::Port& port : ports_) {
      declared_.push_back(by_name.contains(port.name) ? by_name.at(port.name) : nullptr);
      likely_.push_back(likely.contains(port.name) ? std::optional(likely.at(port.name)) : std::nullopt);
    }
  }

  void record() {
    // Exporters often give each input's batch a name of its own, so those are first tried as one.
    RowAxes together;
    for (const auto& batch : likely_) together.push_back(batch ? std::optional(batch->axis) : std::nullopt);
    std::optional<Rows> joint;
    if (const std::optional<ir::Dim> size = common_size(together)) {
      joint = examine(together, *size);
      if (!joint) joint = without_probe(together, *size);
      if (joint->verdict == Verdict::Independent) return keep(together, *joint);
    }

    std::vector<RowAxes> tried;
    bool is_found = false;
    for (size_t i = 0; i < ports_.size() && tried.size() < kMostCandidates; ++i) {
      const RowAxes axes = candidate(i);
      const std::optional<ir::Dim> size = common_size(axes);
      const bool is_default = likely_[i] && likely_[i]->is_default;
      if (!size || contains(tried, axes) || (is_found && !is_default)) continue;
      tried.push_back(axes);
      std::optional<Rows> rows = axes == together ? joint : examine(axes, *size);
      if (!rows) rows = likely_[i] && joint ? *joint : without_probe(axes, *size);
      if (rows->verdict == Verdict::Mixed && is_default)
        refuse_as_batch(*declared_[i], likely_[i]->axis, rows->node);
      if (rows->verdict == Verdict::Independent && !std::exchange(is_found, true)) keep(axes, *rows);
    }
  }

 private:
  // None where the model fixes the size.
  std::optional<std::string> free_name(size_t port, int axis) const {
    const DeclaredInput* input = declared_[port];
    if (input == nullptr) return std::nullopt;
    if (!input->shape) return "";
    const DeclaredDim& dim = (*input->shape)[axis];
    return dim.size ? std::nullopt : std::optional(dim.name);
  }

  // An input's likely batch or first axis, with the axes of other inputs that are the same dimension.
  RowAxes candidate(size_t port) const {
    RowAxes axes(ports_.size());
    if (declared_[port] == nullptr || ports_[port].type.rank() == 0) return axes;
    const int own = likely_[port] ? likely_[port]->axis : 0;
    const std::optional<std::string> name = free_name(port, own);
    for (size_t i = 0; i < ports_.size(); ++i) {
      for (int axis = ports_[i].type.rank() - 1; axis >= 0 && declared_[i] != nullptr; --axis) {
        const bool is_linked = axis == 0 || (name && !name->empty());
        if (is_linked && free_name(i, axis) == name &&
            ports_[i].type.shape[axis] == ports_[port].type.shape[own])
          axes[i] = axis;
      }
    }
    return axes;
  }

  std::optional<ir::Dim> common_size(const RowAxes& axes) const {
    std::optional<ir::Dim> common;
    for (size_t i = 0; i < axes.size(); ++i) {
      const std::optional<int> axis = axes[i];
      if (!axis) continue;
      const ir::Dim& size = ports_[i].type.shape[*axis];
      if (common && (common->lower() != size.lower() || common->upper() != size.upper())) return std::nullopt;
      if (size.upper() == 0) return std::nullopt;
      common = size;
    }
    return common;
  }

  Rows without_probe(const RowAxes& axes, const ir::Dim& size) const {
    if (!size.is_constant()) return {Verdict::Unknown};
    return size == 1 ? ir::single_row(graph_.signature) : follow_rows(graph_, axes);
  }

  // None if the model takes no other size there.
  std::optional<Rows> examine(const RowAxes& axes, const ir::Dim& size) const {
    Options probe = options_;
    probe.note = nullptr;
    bool is_one_symbol = !size.is_constant();
    for (size_t i = 0; i < axes.size(); ++i) {
      const std::optional<int> axis = axes[i];
      if (!axis) continue;
      if (!free_name(i, *axis)) return std::nullopt;
      probe.probed_axes[ports_[i].name] = *axis;
      is_one_symbol = is_one_symbol && ports_[i].type.shape[*axis] == size;
    }
    if (is_one_symbol) return follow_rows(graph_, axes);
    const int64_t least = std::max<int64_t>(size.lower(), 2);
    for (const SizeRange range : {SizeRange{least, least + 3}, SizeRange{least + 1, least + 1}}) {
      probe.probed_range = range;
      try {
        const ir::Graph probed = translate_(probe);
        return fitted(follow_rows(probed, axes), probed, size);
      } catch (const Error&) {
        continue;  // a loop that is unrolled needs a constant count
      }
    }
    return std::nullopt;
  }

  // An axis of size 1 may have been squeezed out of an output.
  Rows fitted(Rows rows, const ir::Graph& probed, const ir::Dim& size) const {
    for (size_t i = 0; i < rows.outputs.size(); ++i) {
      const ir::Type& type = graph_.signature.outputs[i].type;
      const std::optional<int> axis = rows.outputs[i];
      if (axis && (type.rank() != probed.signature.outputs[i].type.rank() ||
                   type.shape[*axis].upper() != size.upper()))
        rows.outputs[i].reset();
    }
    return rows;
  }

  // With one row a call, an input that the model gives one row can have one for each call too.
  void keep(RowAxes axes, const Rows& rows) {
    const bool is_single = common_size(axes) == ir::Dim(1);
    for (size_t i = 0; i < axes.size() && is_single; ++i) {
      const bool has_one_row = ports_[i].type.rank() > 0 && ports_[i].type.shape[0] == 1 && !free_name(i, 0);
      if (!axes[i] && has_one_row) axes[i] = 0;
    }
    record_rows(graph_.signature, axes, rows);
  }

  const Options& options_;
  const Translate& translate_;
  ir::Graph& graph_;
  const std::vector<ir::Port>& ports_;
  std::vector<const DeclaredInput*> declared_;  // by port; null for a variable of the model
  std::vector<std::optional<LikelyBatch>> likely_;
};

}  // namespace

void record_batch(const std::vector<DeclaredInput>& inputs, const Options& options,
                  const Translate& translate, ir::Graph& graph) {
  Search(inputs, options, translate, graph).record();
}

}  // namespace mlpk::import
