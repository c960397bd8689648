// Replaces each chain of elementwise operations from one byte to one byte by a table of 256.
//
//   s = dequantize(x);  quantize(s * dequantize(quantize(sigmoid(s))))  ->  lookup(x)
#include <algorithm>
#include <map>
#include <numeric>

#include "packager/eval/interpreter.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

constexpr int64_t kBytes = 256;

// A value's element for each byte that `source` can hold.
struct Table {
  Value source;
  Tensor entries;
  bool is_costly = false;  // plain integer arithmetic is faster than any table
};

Tensor all_bytes(DType dtype) {
  Tensor bytes = Tensor::zeros(dtype, {kBytes});
  std::iota(bytes.mutable_data<uint8_t>(), bytes.mutable_data<uint8_t>() + kBytes, 0);
  return bytes;
}

class Tabulator {
 public:
  Value operator()(ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    const std::optional<Table> table = is_pointwise(node) ? table_of(node, inputs) : std::nullopt;
    if (!table) return {};
    const DType dtype = node.types[0].dtype;
    if (table->entries == all_bytes(table->source.dtype())) return table->source;
    Value result;
    if (!is_bytes(dtype) || !table->is_costly) {
      result = b.clone(node, inputs);
    } else if (std::ranges::equal(table->entries.bytes(), all_bytes(dtype).bytes())) {
      result = b.bitcast(table->source, dtype);
    } else {
      result = b.lookup(table->source, b.constant(table->entries, "table"));
    }
    tables_.emplace(result, *table);
    return result;
  }

 private:
  std::optional<Table> table_of(const ir::Node& node, const ir::Values& inputs) {
    const ir::Type& type = node.types[0];
    Table table{.is_costly = node.is<ir::Lookup>() || is_float(type.dtype) || byte_size(type.dtype) > 4};
    std::vector<Tensor> operands;
    for (const Value input : inputs) {
      if (const auto* constant = input.as<ir::Constant>()) {
        if (constant->value.size() != 1 && !node.is<ir::Lookup>()) return std::nullopt;
        operands.push_back(constant->value.reshaped({constant->value.size()}));
        continue;
      }
      if (is_bytes(input.dtype())) tables_.try_emplace(input, Table{input, all_bytes(input.dtype())});
      const auto found = tables_.find(input);
      if (found == tables_.end() || input.shape() != type.shape ||
          (table.source && table.source != found->second.source))
        return std::nullopt;
      table.source = found->second.source;
      table.is_costly = table.is_costly || found->second.is_costly;
      operands.push_back(found->second.entries);
    }
    if (!table.source ||
        (node.is<ir::Lookup>() && (inputs[0].is<ir::Constant>() || !inputs[1].is<ir::Constant>())))
      return std::nullopt;
    const ir::Op op = node.is<ir::Dequantize>() ? ir::Dequantize{{1}} : node.op;
    table.entries =
        eval::evaluate({.op = op, .inputs = inputs, .types = {{type.dtype, {kBytes}}}}, operands)[0];
    return table;
  }

  std::map<Value, Table> tables_;
};

}  // namespace

ir::Graph tabulate(const ir::Graph& graph, const Options& /*options*/) { return rewrite(graph, Tabulator()); }

}  // namespace mlpk::passes
