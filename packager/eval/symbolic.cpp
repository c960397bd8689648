#include "packager/eval/symbolic.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "formats/base/error.h"
#include "packager/eval/elements.h"
#include "packager/eval/interpreter.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

using ir::Dim;
using ir::Fn;
using Inputs = std::span<const Symbolic>;
using Result = std::optional<Symbolic>;

constexpr int64_t kMaxListed = 256;

Extents extents_of(const ir::Type& type) { return Call{}.evaluate(type.shape); }

bool are_constant(std::span<const Dim> dims) { return ir::to_extents(dims).has_value(); }

// Lists element(0), element(1), ... unless one of them is unknown.
Result listed(int64_t count, const std::function<std::optional<Number>(int64_t)>& element) {
  Symbolic result;
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<Number> number = element(i);
    if (!number) return std::nullopt;
    result.elements.push_back(*number);
  }
  return result;
}

// first, first + 1, ... in the type's shape. Moving such a tensor shows where each element goes.
Tensor numbered(const ir::Type& type, int64_t first = 0) {
  Tensor tensor = Tensor::zeros(DType::I64, extents_of(type));
  std::iota(tensor.mutable_data<int64_t>(), tensor.mutable_data<int64_t>() + tensor.size(), first);
  return tensor;
}

// ---- Listed operands

// The first `moved` operands are data, and the others indices, which must be constant.
Result move_elements(const ir::Node& node, Inputs inputs, size_t moved) {
  if (uses_symbols(node)) return std::nullopt;
  std::vector<Number> pool;
  std::vector<Tensor> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands.push_back(numbered(node.inputs[i].type(), std::ssize(pool)));
    for (int64_t e = 0; e < operands[i].size(); ++e) {
      const Number& element = inputs[i].elements[e];
      pool.push_back(element);
      if (i < moved) continue;
      if (!element.numerator.is_constant()) return std::nullopt;
      operands[i].set_int(e, element.numerator.constant_term());
    }
  }
  ir::Node on_numbers = node;
  on_numbers.types[0].dtype = DType::I64;
  const Tensor sources = evaluate(on_numbers, operands)[0];
  return listed(sources.size(), [&](int64_t i) { return pool[sources.as_int(i)]; });
}

Result elementwise(const ir::Node& node, Fn fn, Inputs inputs) {
  const Extents shape = extents_of(node.types[0]);
  std::vector<Tensor> sources;
  for (const ir::Value input : node.inputs) sources.push_back(broadcast(numbered(input.type()), shape));
  return listed(element_count(shape), [&](int64_t i) {
    std::vector<Number> operands;
    for (size_t k = 0; k < inputs.size(); ++k) operands.push_back(inputs[k].elements[sources[k].as_int(i)]);
    return apply(fn, node.inputs.back().dtype(), operands);
  });
}

std::optional<Number> combine(ir::Reduction reduction, DType dtype, const Number& a, const Number& b) {
  constexpr std::array kFunctions = {Fn::Add, Fn::Mul, Fn::Min, Fn::Max};
  return apply(kFunctions.at(static_cast<int>(reduction)), dtype, std::array{a, b});
}

Result reduce(const ir::Node& node, ir::Reduction reduction, const Symbolic& x) {
  const Tensor results = numbered(node.types[0]);
  const Tensor targets = broadcast(results, extents_of(node.inputs[0].type()));
  return listed(results.size(), [&](int64_t result) {
    std::optional<Number> total;
    for (int64_t i = 0; i < targets.size(); ++i) {
      if (targets.as_int(i) != result) continue;
      total = total ? combine(reduction, node.types[0].dtype, *total, x.elements[i]) : x.elements[i];
      if (!total) break;
    }
    return total;
  });
}

Result scan(const ir::Node& node, const ir::Scan& op, Symbolic x) {
  const Lines lines(extents_of(node.types[0]), op.axis);
  for (int64_t line = 0; line < lines.count(); ++line) {
    const Run at = lines[line];
    for (int64_t i = 1; i < lines.length; ++i) {
      const auto total = combine(op.combine, node.types[0].dtype, x.elements[at[i - 1]], x.elements[at[i]]);
      if (!total) return std::nullopt;
      x.elements[at[i]] = *total;
    }
  }
  return x;
}

Result from_lists(const ir::Node& node, Inputs inputs) {
  if (const auto* op = node.as<ir::Sizes>()) {
    return listed(std::ssize(op->values), [&](int64_t i) { return Number{op->values[i]}; });
  }
  if (node.is<ir::Cast>()) {
    const std::vector<Number>& x = inputs[0].elements;
    return listed(std::ssize(x), [&](int64_t i) { return cast(x[i], node.types[0].dtype); });
  }
  if (const auto* op = node.as<ir::Elementwise>()) return elementwise(node, op->fn, inputs);
  if (const auto* op = node.as<ir::Reduce>()) return reduce(node, op->combine, inputs[0]);
  if (const auto* op = node.as<ir::Scan>()) return scan(node, *op, inputs[0]);
  if (node.is<ir::Gather>()) return move_elements(node, inputs, 1);
  if (const auto* op = node.as<ir::Scatter>()) {
    return op->combine == ir::Reduction::Replace ? move_elements(node, inputs, 2) : std::nullopt;
  }
  const bool moves = is_view(node) || node.is<ir::Pad, ir::Concat>();
  return moves ? move_elements(node, inputs, inputs.size()) : std::nullopt;
}

// ---- Progressions

struct Progression {
  Dim first;
  Dim step;

  Dim operator[](const Dim& i) const { return first + i * step; }
};

std::optional<Progression> as_progression(const Symbolic& x) {
  if ((!x.step && x.elements.size() != 1) || !x.elements[0].is_whole()) return std::nullopt;
  return Progression{x.elements[0].numerator, x.step.value_or(0)};
}

bool is_line(const ir::Type& type, int axis) { return type.size() == type.shape[axis]; }

std::optional<Progression> progression_elementwise(const ir::Node& node, const Progression& a,
                                                   const Progression& b) {
  const auto keeps_order = [&](int i, const Progression& p) {
    return p.step == 0 || node.inputs[i].shape() == node.types[0].shape;
  };
  if (node.inputs.size() != 2 || !keeps_order(0, a) || !keeps_order(1, b)) return std::nullopt;
  const Fn fn = node.as<ir::Elementwise>()->fn;
  if (fn == Fn::Add) return Progression{a.first + b.first, a.step + b.step};
  if (fn == Fn::Sub) return Progression{a.first - b.first, a.step - b.step};
  if (fn != Fn::Mul || a.step * b.step != 0) return std::nullopt;
  return Progression{a.first * b.first, a.first * b.step + a.step * b.first};
}

std::optional<Progression> progression_reduce(ir::Reduction reduction, const Progression& x,
                                              const Dim& size) {
  if (reduction == ir::Reduction::Sum && x.step == 0) return Progression{x.first * size};
  if (size.lower() < 1) return std::nullopt;
  if (reduction == ir::Reduction::Min) return Progression{min(x.first, x[size - 1])};
  if (reduction == ir::Reduction::Max) return Progression{max(x.first, x[size - 1])};
  return std::nullopt;
}

std::optional<Progression> progression(const ir::Node& node, Inputs inputs) {
  if (node.is<ir::Iota>()) return Progression{0, 1};
  if (inputs.empty()) return std::nullopt;
  const std::optional<Progression> x = as_progression(inputs.front());
  const std::optional<Progression> y = as_progression(inputs.back());
  if (!x || !y) return std::nullopt;
  const ir::Type& input = node.inputs[0].type();
  const Dim size = input.size();

  if (node.is<ir::Reshape, ir::Cast>()) return x;
  if (node.as<ir::Broadcast>()) return x->step == 0 ? x : std::nullopt;
  if (node.as<ir::Elementwise>()) return progression_elementwise(node, *x, *y);
  if (const auto* op = node.as<ir::Reduce>(); op && node.types[0].size() == 1) {
    return progression_reduce(op->combine, *x, size);
  }
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!is_line(input, axis)) continue;
    if (const auto* op = node.as<ir::Slice>())
      return Progression{(*x)[op->starts[axis]], x->step * op->steps[axis]};
    const auto* op = node.as<ir::Gather>();
    if (op && inputs.size() == 2 && op->follows[axis] == ir::kIndexed && y->step == 0) {
      const Dim index = y->first.upper() < 0 ? y->first + size : y->first;
      if (known_le(0, index) && known_lt(index, size)) return Progression{(*x)[index]};
    }
  }
  return std::nullopt;
}

Result from_progressions(const ir::Node& node, Inputs inputs) {
  const ir::Type& type = node.types[0];
  const std::optional<Progression> result = is_integer(type.dtype) ? progression(node, inputs) : std::nullopt;
  if (!result) return std::nullopt;
  const auto element = [&](const Dim& i) { return cast({(*result)[i]}, type.dtype); };
  if (is_small(type)) return listed(type.size().constant_term(), element);
  if (!element(0) || !element(max(type.size() - 1, 0))) return std::nullopt;
  return Symbolic{{{result->first}}, result->step};
}

}  // namespace

bool is_small(const ir::Type& type) { return are_constant(type.shape) && type.size().upper() <= kMaxListed; }

int64_t broadcast_source(const ir::Type& operand, const ir::Type& result, int64_t index) {
  return broadcast(numbered(operand), extents_of(result)).as_int(index);
}

bool uses_symbols(const ir::Node& node) {
  ir::Op op = node.op;
  return !std::ranges::all_of(node.types, are_constant, &ir::Type::shape) || !are_constant(sizes_in(op));
}

std::optional<Symbolic> to_symbolic(const Tensor& tensor) {
  return listed(tensor.size(), [&](int64_t i) { return number_at(tensor, i); });
}

std::optional<Symbolic> evaluate_symbolic(const ir::Node& node, std::span<const Symbolic> inputs) {
  const bool are_lists = std::ranges::none_of(inputs, [](const Symbolic& x) { return x.step.has_value(); });
  try {
    return are_lists && is_small(node.types[0]) ? from_lists(node, inputs) : from_progressions(node, inputs);
  } catch (const Error&) {
    return std::nullopt;  // an index out of range or an overflow, which is left to happen at run time
  }
}

}  // namespace mlpk::eval
