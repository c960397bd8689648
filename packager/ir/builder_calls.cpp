// The builder's calls of other functions.
#include <optional>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/ir/builder.h"
#include "packager/ir/function.h"

namespace mlpk::ir {
namespace {

bool has_leading_axes(const Function& callee, const Type& type) {
  const std::optional<Symbol> first = type.rank() > 0 ? type.shape[0].as_symbol() : std::nullopt;
  return callee.convention == Convention::Extern && first && first->name == kLeadingAxes;
}

// Works out the callee's dimensions from one argument after another.
class Arguments {
 public:
  Arguments(Builder& b, const Function& callee)
      : b_(b), callee_(callee), dims_(callee.signature().free_symbols) {}

  // Gives the argument in exactly the port's shape.
  Value fit(const Port& port, Value value) {
    const std::string what =
        fmt::format("input {} of {} is {}, but is given {}", quote(port.name), quote(full_name(callee_)),
                    printable(to_string(port.type)), printable(to_string(value.type())));
    const bool is_loose = has_leading_axes(callee_, port.type);
    const bool rank_fits = is_loose ? value.rank() >= port.type.rank() - 1 : value.rank() == port.type.rank();
    if (value.dtype() != port.type.dtype || !rank_fits) throw Error(what);
    try {
      Shape shape = value.shape();
      if (is_loose) shape = merge_leading(shape, port.type.rank() - 1);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = fit(port.type.shape[axis], shape[axis]);
      return b_.reshape(value, shape);
    } catch (const Error& error) {
      fail("{}: {}", what, error.what());
    }
  }

  std::vector<Dim> dims() const {
    std::vector<Dim> all;
    for (size_t id = 0; id < dims_.size(); ++id)
      all.push_back(dims_[id].value_or(callee_.signature().symbols[id].min));
    return all;
  }

  Value with_leading_axes(const Port& port, Value result) const {
    if (!leading_ || !has_leading_axes(callee_, port.type)) return result;
    Shape shape = *leading_;
    shape.insert(shape.end(), result.shape().begin() + 1, result.shape().end());
    return b_.reshape(result, shape);
  }

 private:
  Dim fit(const Dim& wanted, const Dim& given) {
    const std::optional<Symbol> symbol = wanted.as_symbol();
    if (symbol && !dims_.at(symbol->id)) {
      const std::string what =
          fmt::format("the size and the range {}..{} of {}", symbol->min, symbol->max, quote(symbol->name));
      b_.require_le(symbol->min, given, what);
      b_.require_le(given, symbol->max, what);
      dims_[symbol->id] = given;
      return given;
    }
    Dim expected = symbol ? dims_[symbol->id].value_or(0) : wanted;
    b_.require_eq(expected, given, "the sizes");
    return expected;
  }

  Shape merge_leading(const Shape& shape, int trailing) {
    const Shape leading(shape.begin(), shape.end() - trailing);
    if (!leading_) leading_ = leading;
    if (leading_->size() != leading.size())
      fail("an earlier input has the leading axes {}", to_string(*leading_));
    for (size_t axis = 0; axis < leading.size(); ++axis)
      b_.require_eq((*leading_)[axis], leading[axis], "the leading axes of all inputs");
    Shape merged = {product(leading)};
    merged.insert(merged.end(), shape.end() - trailing, shape.end());
    return merged;
  }

  Builder& b_;
  const Function& callee_;
  std::vector<std::optional<Dim>> dims_;
  std::optional<Shape> leading_;
};

}  // namespace

Values Builder::call(const FunctionPtr& callee, Values arguments) {
  const Signature& signature = callee->signature();
  MLPK_ASSERT(arguments.size() == signature.inputs.size());
  Arguments fitted(*this, *callee);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = fitted.fit(signature.inputs[i], arguments[i]);

  Call op{callee, fitted.dims()};
  for (const Port& port : signature.outputs) {
    for (const Dim& dim : port.type.shape) {
      for (const Symbol& symbol : dim.symbols()) {
        if (symbol.id >= signature.free_symbols) op.binds[symbol.id] = symbol;
      }
    }
  }
  for (auto& [id, symbol] : op.binds) symbol = new_symbol(symbol.name, symbol.min, symbol.max);

  auto types = mapped<Type>(signature.outputs, [&](const Port& port) { return type_at_call(op, port.type); });
  Values values = results(add(std::move(op), std::move(arguments), std::move(types)));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = fitted.with_leading_axes(signature.outputs[i], values[i]);
  return values;
}

}  // namespace mlpk::ir
