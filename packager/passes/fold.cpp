// Computes at build time what depends on no input, unless storing it would cost far more than its sources.
#include <algorithm>

#include "packager/eval/known.h"
#include "packager/ir/operands.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// A constant of this size is always worth its space.
constexpr int64_t kSmallBytes = 1024;

// Tables made from nothing, such as masks and twiddle factors, are stored up to this size.
constexpr int64_t kTableBytes = int64_t{1} << 20;

// Other constants are stored up to this many times their sources.
constexpr int64_t kGrowth = 8;

// No value beyond this size, or kGrowth times its sources, is computed even in passing.
constexpr int64_t kWorkingBytes = int64_t{256} << 20;

// Weights keep the type that the file gives them. Biases, with their one axis, are too few to matter.
bool stays_narrow(ir::Value value) {
  return value.dtype() == DType::F32 && is_widening(value) && ir::is_narrow_format(value.input(0).dtype()) &&
         std::ranges::count(value.shape(), 1) < value.rank() - 1;
}

class Folder {
 public:
  Folder(const ir::Graph& graph, const Options& options)
      : options_(options),
        source_bytes_(graph.storage.size(), -1),
        names_(graph.storage.size()),
        wanted_(graph.storage.size()),
        known_(options.model_bytes) {
    walk(graph.body, [&](const ir::Node& node) { measure(node); });
    choose(graph.body);
  }

  ir::Value operator()(ir::Builder& b, const ir::Node& node, const ir::Values& /*inputs*/) {
    if (!wanted_[node.id] || node.is<ir::Constant>()) return {};
    if (!folds(node)) return sizes(b, node);
    const std::optional<Tensor> value = known_.constant(node.result());
    return value ? b.constant(*value, std::string(names_[node.id])) : ir::Value();
  }

 private:
  void measure(const ir::Node& node) {
    if (node.types.size() != 1 || !node.regions.empty() || !to_extents(node.types[0].shape)) return;
    if (node.is<ir::Call>()) return;
    int64_t bytes = node.is<ir::Constant>() ? node.types[0].most_bytes() : 0;
    if (const auto* constant = node.as<ir::Constant>()) names_[node.id] = constant->name;
    for (const ir::Value input : node.inputs) {
      if (source_bytes_[input.node->id] < 0) return;
      if (source_bytes_[input.node->id] > bytes) names_[node.id] = names_[input.node->id];
      bytes = std::max(bytes, source_bytes_[input.node->id]);
      if (node.is<ir::Concat>()) bytes += source_bytes_[input.node->id];
    }
    if (node.is<ir::Sizes>() && !to_extents(node.as<ir::Sizes>()->values)) return;
    if (node.types[0].most_bytes() <= std::max(kWorkingBytes, kGrowth * bytes))
      source_bytes_[node.id] = std::min(bytes, node.types[0].most_bytes());
  }

  bool folds(const ir::Node& node) const {
    const int64_t sources = source_bytes_[node.id];
    if (sources < 0) return false;
    const int64_t bytes = node.types[0].most_bytes();
    if (bytes <= std::max(kSmallBytes, sources)) return true;
    if (stays_narrow(node.result())) return false;
    if (options_.optimize_size || node.is<ir::Broadcast, ir::Iota>()) return false;
    return bytes <= std::max(kTableBytes, kGrowth * sources);
  }

  ir::Values operands_to_store(const ir::Node& node) const {
    if (!node.is<ir::MatMul>()) return node.inputs;
    const ir::Value source = ir::transposed_matrix(node.inputs[1]);
    return source && source_bytes_[source.node->id] >= 0 && (folds(*source.node) || stays_narrow(source))
               ? ir::Values{node.inputs[0], source}
               : node.inputs;
  }

  // Marks the nodes that remain, or become constants. What only a constant needs is never stored.
  void choose(const ir::Region& region) {
    for (const ir::Value result : region.results) wanted_[result.node->id] = true;
    for (auto it = region.nodes.rbegin(); it != region.nodes.rend(); ++it) {
      const ir::Node& node = **it;
      if ((!wanted_[node.id] && !has_effect(node)) || folds(node)) continue;
      for (const ir::Value input : operands_to_store(node)) wanted_[input.node->id] = true;
      for (const ir::Region& inner : node.regions) choose(inner);
    }
  }

  // Arithmetic on symbolic sizes needs no kernel.
  ir::Value sizes(ir::Builder& b, const ir::Node& node) {
    const ir::Type& type = node.types[0];
    if (is_float(type.dtype) || node.inputs.empty() || !to_extents(type.shape)) return {};
    std::optional<std::vector<ir::Dim>> values = known_.sizes(node.result());
    if (!values) return {};
    if (const auto numbers = to_extents(*values))
      return b.constant(Tensor::from_ints(type.dtype, *to_extents(type.shape), *numbers));
    return b.cast(b.one(ir::Sizes{std::move(*values)}, {}, {DType::I64, type.shape}), type.dtype);
  }

  const Options& options_;
  std::vector<int64_t> source_bytes_;    // by node: of the constants that it is made from, or -1 if it is not
  std::vector<std::string_view> names_;  // by node: of the largest of those constants
  std::vector<bool> wanted_;
  eval::Known known_;
};

}  // namespace

ir::Graph fold(const ir::Graph& graph, const Options& options) {
  return rewrite(graph, Folder(graph, options));
}

}  // namespace mlpk::passes
