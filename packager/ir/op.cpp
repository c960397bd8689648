#include "packager/ir/op.h"

#include <array>

#include "packager/ir/quantized.h"

namespace mlpk::ir {

std::string_view name(Fn fn) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"neg",     "abs", "not", "floor", "ceil", "round", "sqrt", "exp", "expm1", "log",   "log1p", "tanh",
       "sigmoid", "erf", "sin", "cos",   "atan", "add",   "sub",  "mul", "div",   "rem",   "pow",   "min",
       "max",     "and", "or",  "xor",   "shl",  "shr",   "eq",   "lt",  "le",    "select"});
  static_assert(kNames.size() == static_cast<size_t>(Fn::Select) + 1);
  return kNames[static_cast<size_t>(fn)];
}

int arity(Fn fn) {
  if (fn == Fn::Select) return 3;
  return fn < Fn::Add ? 1 : 2;
}

std::string_view name(Reduction reduction) {
  constexpr auto kNames = std::to_array<std::string_view>({"sum", "product", "min", "max", "replace"});
  return kNames[static_cast<size_t>(reduction)];
}

std::string_view name(const Op& op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"parameter",  "constant",   "sizes",  "iota",  "elementwise", "cast",    "bitcast",   "reshape",
       "transpose",  "broadcast",  "slice",  "pad",   "concat",      "gather",  "scatter",   "reduce",
       "arg_reduce", "scan",       "matmul", "conv",  "pool",        "softmax", "normalize", "fourier",
       "quantize",   "dequantize", "lookup", "qconv", "qadd",        "sort",    "compact",   "suppress",
       "trees",      "require",    "bind",   "if",    "loop",        "call"});
  static_assert(kNames.size() == std::variant_size_v<Op>);
  if (const auto* elementwise = std::get_if<Elementwise>(&op)) return name(elementwise->fn);
  return kNames[op.index()];
}

std::span<Dim> sizes_in(Op& any) {
  if (auto* op = std::get_if<Sizes>(&any)) return op->values;
  if (auto* op = std::get_if<Slice>(&any)) return op->starts;
  if (auto* op = std::get_if<Pad>(&any)) return op->before;
  if (auto* op = std::get_if<Conv>(&any)) return op->window.before;
  if (auto* op = std::get_if<Pool>(&any)) return op->window.before;
  if (auto* op = std::get_if<Loop>(&any)) return {&op->capacity, 1};
  if (auto* op = std::get_if<Call>(&any)) return op->dims;
  auto* layer = std::get_if<QuantizedConv>(&any);
  if (layer == nullptr) return {};
  const auto filter = std::make_shared<QuantizedFilter>(*layer->filter);
  layer->filter = filter;
  return filter->window.before;
}

}  // namespace mlpk::ir
