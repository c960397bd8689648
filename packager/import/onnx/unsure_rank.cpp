#include "packager/import/onnx/unsure_rank.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/import/onnx/scope.h"

namespace mlpk::import {
namespace {

using Nodes = std::span<const std::unique_ptr<const ir::Node>>;

// Broadcasting lines operands up from the end, too.
bool is_elementwise(Nodes added) {
  return std::ranges::all_of(added, [](const std::unique_ptr<const ir::Node>& node) {
    if (!node->is<ir::Reshape>()) return node->is<ir::Elementwise, ir::Cast, ir::Constant, ir::Require>();
    const ir::Shape& from = node->inputs[0].shape();
    const ir::Shape& to = node->types[0].shape;
    return to.size() >= from.size() && std::equal(from.rbegin(), from.rend(), to.rbegin());
  });
}

// The axis of an operator that keeps the rank and works along one, if that counts from the end.
std::optional<int64_t> axis_from_the_end(const onnx::Node& node, int opset) {
  const bool is_softmax = node.op_type == "Softmax" || node.op_type == "LogSoftmax";
  if (!is_softmax && node.op_type != "LayerNormalization" && node.op_type != "LpNormalization" &&
      node.op_type != "Concat")
    return std::nullopt;
  const onnx::Attribute* given = find_named(node.attributes, "axis");
  const auto* number = given != nullptr ? std::get_if<int64_t>(&given->value) : nullptr;
  const int64_t axis = number != nullptr ? *number : is_softmax && opset < 13 ? 1 : -1;
  return axis < 0 ? std::optional(axis) : std::nullopt;
}

// Whether the node says itself what rank its result has, whatever its input's.
bool settles_rank(Translation& translation, const onnx::Node& node, std::span<const Datum> inputs) {
  if (node.op_type == "Gemm") return true;
  if (node.op_type != "Reshape" || inputs.size() < 2 || inputs[1].unsure_rank) return false;
  const std::optional<ir::Shape> sizes = translation.known.sizes(inputs[1].value);
  return sizes && !contains(*sizes, ir::Dim(0));  // a 0 copies an axis of the input
}

bool ignores_rank(const onnx::Node& node, int opset, std::span<const Datum> inputs, const Datum& first,
                  Nodes added, const std::vector<Datum>& outputs) {
  const UnsureRank& doubt = *first.unsure_rank;
  const auto ranked_alike = [&](const Datum& other) {
    if (!other.value) return other.kind == Datum::Kind::Absent;
    if (!other.unsure_rank) return other.value.rank() <= doubt.last_axes || other.value.type().size() == 1;
    return other.unsure_rank->last_axes == doubt.last_axes && other.value.rank() == first.value.rank();
  };
  if (node.op_type == "MatMul")
    return doubt.last_axes >= 1 && !inputs[1].unsure_rank && inputs[1].value.rank() == 2;
  if (!std::ranges::all_of(inputs, ranked_alike)) return false;
  if (const auto axis = axis_from_the_end(node, opset)) return -*axis <= doubt.last_axes;
  const auto keeps_shape = [&](const Datum& output) {
    return output.value && std::ranges::any_of(inputs, [&](const Datum& x) {
             return x.unsure_rank && x.value.shape() == output.value.shape();
           });
  };
  const auto names_axes = [](const onnx::Attribute& a) {
    return a.name.starts_with("ax") || a.name == "perm";
  };
  return is_elementwise(added) && std::ranges::all_of(outputs, keeps_shape) &&
         std::ranges::none_of(node.attributes, names_axes);
}

}  // namespace

void follow_unsure_rank(Translation& translation, const onnx::Node& node, int opset,
                        std::span<const Datum> inputs, Nodes added, std::vector<Datum>& outputs) {
  const auto first = std::ranges::find_if(inputs, [](const Datum& x) { return x.unsure_rank != nullptr; });
  if (first == inputs.end()) return;
  const bool is_settled = settles_rank(translation, node, inputs);
  const bool is_handed_on = !is_settled && ignores_rank(node, opset, inputs, *first, added, outputs);
  for (Datum& output : outputs) output.unsure_rank = is_handed_on ? first->unsure_rank : nullptr;
  if (is_settled || is_handed_on) return;
  for (const Datum& input : inputs) rule_out_unsure_rank(translation, input);
}

void rule_out_unsure_rank(Translation& translation, const Datum& datum) {
  if (!datum.unsure_rank) return;
  for (const ir::Dim& size : datum.unsure_rank->sizes) {
    const std::vector<ir::Symbol> symbols = size.symbols();
    if (symbols.back().id >= translation.builder.graph().signature.free_symbols) {
      translation.builder.require_le(0, size * (size - 2), "a squeezed size and any but 1");
      continue;
    }
    const auto flag = translation.symbol_flags.find(symbols[0].name);
    fail(
        "its axes would mean something else when {0} is 1, since the Squeeze {1} names no axes and then "
        "drops "
        "that one too\n  give {2} one size, or a range in which {0} is at least 2; or export the Squeeze "
        "with its axes",
        printable(to_string(size)), quote(datum.unsure_rank->squeeze),
        flag == translation.symbol_flags.end() ? "it" : flag->second);
  }
}

}  // namespace mlpk::import
