// An embedding that is also a product's weights is stored once, if both read one f32 matrix that lies as the
// lookup wants it. Exporters store it either way round, both ways, and in 16 bits. All get that form:
//
//   gather(transpose(w)), matmul(x, w)  ->  gather(e), matmul(x, transpose(e))
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "packager/eval/interpreter.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

constexpr int64_t kLeastElements = 16'384;

// A constant matrix of floats, and whether it is read transposed.
using Reading = std::pair<const ir::Node*, bool>;

Reading reading_of(Value value) {
  bool is_transposed = false;
  if (value.is<ir::Reshape>() && value.rank() > 2 && value.input(0).rank() == 2 &&
      value.dim(-1) == value.input(0).dim(1) && value.dim(-2) == value.input(0).dim(0))
    value = value.input(0);
  for (; value.rank() == 2 &&
         (value.is<ir::Transpose>() || (value.is<ir::Cast>() && value.dtype() == DType::F32));
       value = value.input(0))
    is_transposed = is_transposed != value.is<ir::Transpose>();
  const bool is_matrix =
      value.is<ir::Constant>() && value.rank() == 2 && value.type().size().upper() >= kLeastElements &&
      (value.dtype() == DType::F32 || value.dtype() == DType::F16 || value.dtype() == DType::BF16);
  return {is_matrix ? value.node : nullptr, is_transposed};
}

bool is_turned_copy(const ir::Node& one, const ir::Node& other) {
  const Tensor& a = one.as<ir::Constant>()->value;
  const Tensor& b = other.as<ir::Constant>()->value;
  const int64_t rows = a.shape()[0];
  const int64_t columns = a.shape()[1];
  const int64_t size = byte_size(a.dtype());
  if (a.dtype() != b.dtype() || b.shape() != Extents{columns, rows}) return false;
  for (int64_t i = 0; i < a.size(); ++i) {
    const int64_t turned = i % columns * rows + i / columns;
    if (std::memcmp(a.data<std::byte>() + i * size, b.data<std::byte>() + turned * size, size) != 0)
      return false;
  }
  return true;
}

struct Ties {
  std::set<Reading> tables;             // as lookups read them
  std::map<Reading, Reading> products;  // the table that each one's weights are the transpose of
};

Ties find_ties(const ir::Graph& graph) {
  std::map<const ir::Node*, bool> gathered;
  std::set<Reading> multiplied;
  walk(graph.body, [&](const ir::Node& node) {
    if (node.is<ir::Gather>() && node.inputs[0].rank() == 2) gathered.insert(reading_of(node.inputs[0]));
    if (node.is<ir::MatMul>()) multiplied.insert(reading_of(node.inputs[1]));
  });
  Ties ties;
  for (const Reading table : gathered) {
    for (const Reading& weights : multiplied) {
      if (table.first == nullptr || weights.first == nullptr) continue;
      if (weights.second != table.second
              ? weights.first == table.first
              : weights.first != table.first && is_turned_copy(*table.first, *weights.first)) {
        ties.tables.insert(table);
        ties.products[weights] = table;
      }
    }
  }
  return ties;
}

Value transposed_constant(ir::Builder& b, const ir::Node& node) {
  const auto& [value, name] = *node.as<ir::Constant>();
  const ir::Type type = {value.dtype(), ir::permuted(node.types[0].shape, {1, 0})};
  const ir::Node turn = {.op = ir::Transpose{{1, 0}}, .inputs = {node.result()}, .types = {type}};
  return b.constant(eval::evaluate(turn, std::array{value})[0], name);
}

}  // namespace

ir::Graph tie(const ir::Graph& graph, const Options& /*options*/) {
  const Ties ties = find_ties(graph);
  std::map<Reading, Value> tables;  // by how lookups read them
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, ir::Values inputs) -> Value {
    for (const bool is_turned : {false, true}) {
      if (!ties.tables.contains({&node, is_turned})) continue;
      const Value own = b.clone(node, {});
      tables[{&node, is_turned}] = b.cast(is_turned ? transposed_constant(b, node) : own, DType::F32);
      return own;
    }
    if (node.is<ir::Gather>() && node.inputs[0].rank() == 2 && tables.contains(reading_of(node.inputs[0]))) {
      inputs[0] = tables.at(reading_of(node.inputs[0]));
      return b.narrow(b.one(node.op, inputs, {DType::F32, node.types[0].shape}), node.types[0].dtype);
    }
    if (!node.is<ir::MatMul>()) return {};
    const auto product = ties.products.find(reading_of(node.inputs[1]));
    const auto table = product == ties.products.end() ? tables.end() : tables.find(product->second);
    if (table == tables.end()) return {};
    const Value x = inputs[0];
    const Value rows = b.reshape(x, {ir::product(std::span(x.shape()).first(x.rank() - 1)), x.dim(-1)});
    return b.reshape(b.matmul(rows, b.transpose(table->second, {1, 0})), node.types[0].shape);
  });
}

}  // namespace mlpk::passes
