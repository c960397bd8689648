#include "packager/import/budget.h"

#include "formats/base/model_limits.h"
#include "packager/ir/forest.h"
#include "packager/ir/quantized.h"

namespace mlpk::import {
namespace {

// A node of the graph with its vectors, before what follows its own sizes.
constexpr size_t kOperationBytes = 384;

}  // namespace

Budget::Budget(int64_t file_bytes, int64_t file_nodes)
    : model_bytes_(file_bytes),
      nodes_(model_limits::kNodes, file_nodes,
             "inlining its functions and subgraphs, and unrolling its loops,"),
      bytes_(model_limits::kImportBytes, file_bytes, "importing it"),
      algebra_(model_limits::kImportAlgebra, file_bytes, "working out its shapes") {}

int64_t Budget::start(const ir::Graph& graph, const std::map<std::string, Tensor>& constants) {
  for (const auto& [name, tensor] : constants) {
    model_bytes_ += tensor.byte_count();
    bytes_.grow(tensor.byte_count());
  }
  graph_ = &graph;
  paid_nodes_ = 0;
  paid_effort_ = ir::dim_effort();
  return model_bytes_;
}

void Budget::spend_on_node() { nodes_.spend(1); }

void Budget::spend_on_bytes(size_t bytes) { bytes_.spend(static_cast<double>(bytes)); }

void Budget::spend_on_graph() {
  for (; paid_nodes_ < graph_->storage.size(); ++paid_nodes_)
    bytes_.spend(bytes_of(*graph_->storage[paid_nodes_]));
  algebra_.spend(static_cast<double>(ir::dim_effort() - paid_effort_));
  paid_effort_ = ir::dim_effort();
}

double Budget::bytes_of(const ir::Node& node) {
  size_t bytes = kOperationBytes + node.origin.size() + node.inputs.size() * sizeof(ir::Value);
  for (const ir::Type& type : node.types) bytes += sizeof(type) + type.shape.size() * sizeof(ir::Dim);
  if (const auto* op = node.as<ir::TreeEnsemble>()) {
    bytes += op->forest->roots.size() * sizeof(int32_t);
    for (const ir::Forest::Node& part : op->forest->nodes)
      bytes += sizeof(part) + part.votes.size() * sizeof(ir::Forest::Vote);
  }
  auto total = static_cast<double>(bytes);
  if (const auto* op = node.as<ir::Constant>()) total += bytes_if_new(op->value);
  if (const auto* op = node.as<ir::QuantizedConv>()) total += bytes_if_new(op->filter->weights);
  return total;
}

double Budget::bytes_if_new(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  return paid_tensors_.emplace(bytes.data(), bytes.size()).second ? static_cast<double>(bytes.size()) : 0;
}

void check_nesting(int depth) {
  if (depth <= model_limits::kNesting) return;
  throw OverLimit(
      fmt::format("its functions and subgraphs are nested more than {} deep", model_limits::kNesting));
}

void check_list_length(int64_t length) {
  if (length > model_limits::kListLength)
    fail("a list or sequence has {} items, and the limit is {}", length, model_limits::kListLength);
}

}  // namespace mlpk::import
