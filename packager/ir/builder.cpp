// The builder's signature, sources, elementwise operations, sizes and control flow.
#include "packager/ir/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/model_limits.h"

namespace mlpk::ir {
namespace {

// An empty axis counts as 1, since the other axes still have strides.
void check_size(const Type& type) {
  if (type.rank() > model_limits::kRank)
    fail("a tensor has {} axes, and the limit is {}", type.rank(), model_limits::kRank);
  auto bytes = static_cast<double>(byte_size(type.dtype));
  for (const Dim& dim : type.shape) bytes *= static_cast<double>(std::max<int64_t>(dim.upper(), 1));
  if (bytes > static_cast<double>(model_limits::kTensorBytes))
    fail("a tensor of {} is too large: the limit is {} bytes", to_string(type), model_limits::kTensorBytes);
}

DType wide_type(DType dtype) {
  if (!is_storage_only(dtype)) return dtype;
  if (is_float(dtype)) return DType::F32;
  return is_signed(dtype) ? DType::I8 : DType::U8;
}

bool accepts(Fn fn, DType dtype) {
  if (fn == Fn::Not || fn == Fn::And || fn == Fn::Or || fn == Fn::Xor) return !is_float(dtype);
  if (fn == Fn::Shl || fn == Fn::Shr) return is_integer(dtype);
  if (fn >= Fn::Floor && fn <= Fn::Atan) return is_float(dtype);
  return fn >= Fn::Min || dtype != DType::Bool;
}

}  // namespace

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} does not exist in a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes inverse(const Axes& permutation) {
  Axes result(permutation.size());
  for (int axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

const Node& Builder::add(Op op, Values inputs, std::vector<Type> types, std::vector<Region> regions) {
  for (const Value input : inputs) MLPK_ASSERT(input);
  for (const Type& type : types) {
    check_size(type);
    for (const Dim& dim : type.shape) {
      // A callee answers for its own results, whose sizes may not be known before it has run.
      if (dim.lower() < 0 && !std::holds_alternative<Call>(op))
        require_le(0, dim, "zero and the size of an axis");
    }
  }
  const int id = static_cast<int>(graph_.storage.size());
  graph_.storage.push_back(std::make_unique<const Node>(
      Node{id, std::move(op), std::move(inputs), std::move(types), std::move(regions), origin_}));
  const Node& node = *graph_.storage.back();
  if (node.is<Parameter>()) {
    region_->parameters.push_back(node.result());
  } else {
    region_->nodes.push_back(&node);
  }
  if (on_add_) on_add_();
  return node;
}

Value Builder::one(Op op, Values inputs, Type type) {
  return add(std::move(op), std::move(inputs), {std::move(type)}).result();
}

Value Builder::parameter(Type type) { return one(Parameter{}, {}, std::move(type)); }

Dim Builder::free_symbol(std::string name, int64_t min, int64_t max) {
  Signature& signature = graph_.signature;
  MLPK_ASSERT(0 <= min && min <= max && signature.free_symbols == std::ssize(signature.symbols));
  if (min == max) return min;
  signature.symbols.push_back({signature.free_symbols++, std::move(name), min, max});
  return Dim(signature.symbols.back());
}

Value Builder::input(std::string name, Type type) {
  if (graph_.signature.inputs.size() == model_limits::kPorts)
    fail("it has more than {} inputs", model_limits::kPorts);
  const Value value = parameter(type);
  graph_.signature.inputs.push_back({std::move(name), std::move(type)});
  return value;
}

void Builder::output(std::string name, Value value, std::vector<std::string> labels) {
  if (graph_.signature.outputs.size() == model_limits::kPorts)
    fail("it has more than {} outputs", model_limits::kPorts);
  graph_.signature.outputs.push_back({std::move(name), value.type(), std::move(labels)});
  graph_.body.results.push_back(value);
}

Value Builder::constant(Tensor tensor, std::string name) {
  Type type{tensor.dtype(), to_shape(tensor.shape())};
  return one(Constant{std::move(tensor), std::move(name)}, {}, std::move(type));
}

Value Builder::scalar(DType dtype, double number) {
  return constant(Tensor::from_doubles(dtype, {}, {&number, 1}));
}

Value Builder::ints(const Ints& values) {
  return constant(Tensor::from_ints(DType::I64, {std::ssize(values)}, values));
}

Value Builder::size(const Dim& value) { return reshape(sizes({value}), {}); }

Value Builder::sizes(std::vector<Dim> values) {
  if (const auto extents = to_extents(values)) return ints(*extents);
  Type type{DType::I64, {std::ssize(values)}};
  return one(Sizes{std::move(values)}, {}, std::move(type));
}

Value Builder::iota(const Dim& count) { return one(Iota{}, {}, {DType::I64, {count}}); }

Value Builder::iota(const Dim& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = count;
  return reshape(iota(count), shape);
}

Value Builder::full(DType dtype, Shape shape, double number) {
  return broadcast(scalar(dtype, number), std::move(shape));
}

Value Builder::apply(Fn fn, const std::vector<Operand>& operands) {
  MLPK_ASSERT(std::ssize(operands) == arity(fn));
  const size_t first = fn == Fn::Select ? 1 : 0;
  if (first == 1 && operands[0].value.dtype() != DType::Bool) {
    fail("a condition must be bool, but is {}", to_string(operands[0].value.type()));
  }
  std::optional<DType> given;
  Shape shape;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value value = operands[i].value;
    if (!value) continue;
    shape = broadcast_shapes(shape, value.shape());
    if (i < first) continue;
    if (given && given != value.dtype()) {
      fail("{} needs operands of one type, but has {} and {}", name(fn), name(*given), name(value.dtype()));
    }
    given = value.dtype();
  }
  const DType dtype = given.value_or(DType::F32);
  if (!accepts(fn, dtype)) fail("{} is not defined for {}", name(fn), name(dtype));

  const DType computed = fn == Fn::Select ? dtype : wide_type(dtype);
  Values inputs;
  for (const Operand& operand : operands) {
    const Value value = operand.value ? operand.value : scalar(computed, operand.number);
    inputs.push_back(stretchable_to(fn == Fn::Select ? value : widen(value), shape));
  }
  if (fn == Fn::Eq || fn == Fn::Lt || fn == Fn::Le) return one(Elementwise{fn}, inputs, {DType::Bool, shape});
  return narrow(one(Elementwise{fn}, inputs, {computed, shape}), dtype);
}

Value Builder::cast(Value x, DType dtype, bool saturate) {
  if (x.dtype() == dtype) return x;
  return one(Cast{.saturate = saturate && is_float(dtype) && is_storage_only(dtype)}, {x},
             {dtype, x.shape()});
}

Value Builder::bitcast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (info(dtype).bits != info(x.dtype()).bits) {
    fail("{} cannot be reinterpreted as {}: their sizes differ", name(x.dtype()), name(dtype));
  }
  return one(Bitcast{}, {x}, {dtype, x.shape()});
}

Value Builder::widen(Value x) {
  const DType wide = wide_type(x.dtype());
  const Cast* from = x.as<Cast>();
  if (from != nullptr && from->implicit && is_float(wide) && x.input(0).dtype() == wide) return x.input(0);
  return cast(x, wide);
}

Value Builder::narrow(Value x, DType dtype) {
  return x.dtype() == dtype ? x : one(Cast{.implicit = true}, {x}, {dtype, x.shape()});
}

void Builder::require(Require condition) {
  const auto& [first, second, exact, what] = condition;
  if (exact ? first == second : known_le(first, second)) return;
  if (exact && (known_lt(first, second) || known_lt(second, first)))
    fail("{} must be equal, but are {} and {}", what, to_string(first), to_string(second));
  if (known_lt(second, first))
    fail("{} do not fit: {} is more than {}", what, to_string(first), to_string(second));
  if (exact && known_le(first, second) && known_le(second, first)) return;
  const Dim gap = second - first;
  const auto repeats = [&](const Node* node) {
    const auto* other = node->as<Require>();
    if (other == nullptr || (condition.exact && !other->exact)) return false;
    return other->second - other->first == gap || (other->exact && other->first - other->second == gap);
  };
  // A condition that is repeated further apart is just checked again.
  constexpr size_t kRecentNodes = 4096;
  const auto recent = std::span(region_->nodes).last(std::min(region_->nodes.size(), kRecentNodes));
  if (std::none_of(recent.rbegin(), recent.rend(), repeats)) add(std::move(condition), {}, {});
}

Dim Builder::bind(Value value, const std::string& hint, int64_t min, int64_t max, const std::string& name) {
  if (min > max) fail("a size must be at least {} and at most {}", min, max);
  // Symbols are sizes, so one that may be negative is counted from its lowest value.
  if (min < 0) {
    const Value counted = sub(cast(value, DType::I64), size(min));
    return bind(counted, hint, 0, checked_add(max, checked_mul(min, -1)), name) + min;
  }
  const Symbol symbol = new_symbol(hint, min, max);
  add(Bind{symbol, name}, {reshape(cast(value, DType::I64), {})}, {});
  return Dim(symbol);
}

Symbol Builder::new_symbol(const std::string& hint, int64_t min, int64_t max) {
  std::vector<Symbol>& symbols = graph_.signature.symbols;
  const int id = static_cast<int>(symbols.size());
  if (id >= model_limits::kSymbols)
    fail("more than {} sizes are known only at the call", model_limits::kSymbols);
  std::string name = hint;
  while (contains(symbols, name, &Symbol::name)) name += fmt::format("_{}", id);
  return symbols.emplace_back(Symbol{id, name, min, max});
}

Region Builder::region(const std::vector<Type>& parameters, const RegionBody& body) {
  // Importers catch errors and go on, so the outer region comes back however this ends.
  struct Restore {
    Builder& b;
    Region* outer;
    ~Restore() {
      b.region_ = outer;
      b.open_.pop_back();
    }
  };
  Region inner;
  open_.push_back({++regions_made_});
  const Restore restore{*this, std::exchange(region_, &inner)};
  for (const Type& type : parameters) parameter(type);
  inner.results = body(Values(inner.parameters));
  return inner;
}

bool Builder::is_open(int region) const { return contains(open_, region, &OpenRegion::number); }

Values Builder::trips() const {
  Values found;
  for (const OpenRegion& region : open_) {
    if (region.trip) found.push_back(region.trip);
  }
  return found;
}

Values Builder::if_else(Value condition, Region then_region, Region else_region) {
  if (then_region.results.size() != else_region.results.size()) {
    fail("the branches give {} and {} results", then_region.results.size(), else_region.results.size());
  }
  std::vector<Type> types;
  for (size_t i = 0; i < then_region.results.size(); ++i) {
    types.push_back(then_region.results[i].type());
    const Type& other = else_region.results[i].type();
    if (other != types.back()) fail("the branches give {} and {}", to_string(types.back()), to_string(other));
  }
  return results(add(If{}, {reshape(cast(condition, DType::Bool), {})}, std::move(types),
                     {std::move(then_region), std::move(else_region)}));
}

Values Builder::loop(Value trips, Value go_on, const Values& carried, const Dim& capacity,
                     const RegionBody& body) {
  Values inputs = {reshape(cast(trips, DType::I64), {}), reshape(cast(go_on, DType::Bool), {})};
  std::vector<Type> types = {{DType::I64, {}}};
  for (const Value value : carried) {
    inputs.push_back(value);
    types.push_back(value.type());
  }
  Region inner = region(types, [&](const Values& parameters) {
    open_.back().trip = parameters[0];
    Values next = body(parameters);
    MLPK_ASSERT(next.size() >= parameters.size());
    next[0] = reshape(cast(next[0], DType::Bool), {});
    for (size_t i = 1; i < parameters.size(); ++i) {
      if (next[i].dtype() != types[i].dtype || next[i].rank() != types[i].rank()) {
        fail("a loop's value starts as {} and becomes {}", to_string(types[i]), to_string(next[i].type()));
      }
      for (int axis = 0; axis < next[i].rank(); ++axis) {
        require_eq(next[i].dim(axis), types[i].shape[axis], "a value's sizes before and after a loop's trip");
      }
      next[i] = reshape(next[i], types[i].shape);
    }
    return next;
  });
  for (size_t i = types.size(); i < inner.results.size(); ++i) {
    types.push_back(inner.results[i].type());
    types.back().shape.insert(types.back().shape.begin(), capacity);
  }
  return results(add(Loop{capacity}, std::move(inputs), std::move(types), {std::move(inner)}));
}

Values Builder::repeat(const Dim& trips, const Values& carried, const RegionBody& body) {
  const Value always = scalar(DType::Bool, 1);
  const Values all = loop(size(trips), always, carried, trips, [&](const Values& parameters) {
    Values next = body(parameters);
    next.insert(next.begin(), always);
    return next;
  });
  return {all.begin() + 1, all.end()};
}

}  // namespace mlpk::ir
