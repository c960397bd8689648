#include "packager/kir/builder.h"

#include <algorithm>
#include <utility>

#include "formats/base/error.h"

namespace mlpk::kir {
namespace {

using Kind = Stmt::Kind;
constexpr Type kIndex{DType::I64};

Dim as_index(const Expr& variable, int64_t min, int64_t max) {
  return Dim(ir::Symbol{variable->variable, "i", min, std::max(min, max)});
}

}  // namespace

Builder::Builder(std::span<const ir::Symbol> symbols) {
  for (size_t i = 0; i < symbols.size(); ++i) parameter("size", kIndex);
}

Expr Builder::add_variable(Variable variable) {
  const Type type = variable.type;
  function_.variables.push_back(std::move(variable));
  return Expr(
      Expr::Node{Expr::Kind::Variable, type, {}, {}, 0, static_cast<int>(function_.variables.size()) - 1});
}

Expr Builder::declare(Variable variable, const Expr& initial) {
  Expr result = add_variable(std::move(variable));
  block_->push_back({Kind::Declare, result->variable, initial ? std::vector{initial} : std::vector<Expr>{}});
  return result;
}

Block Builder::collect(const Body& body) {
  Block inner;
  Block* outer = std::exchange(block_, &inner);
  if (body) body();
  block_ = outer;
  return inner;
}

Expr Builder::parameter(std::string name, Type type) {
  Expr result = add_variable({std::move(name), type});
  function_.parameters.push_back(result->variable);
  return result;
}

Dim Builder::index_parameter(std::string name, int64_t min, int64_t max) {
  return as_index(parameter(std::move(name), kIndex), min, max);
}

Expr Builder::let(std::string name, const Expr& value) {
  const bool fixed = value->kind == Expr::Kind::Literal || (value->kind == Expr::Kind::Variable &&
                                                            !function_.variables[value->variable].is_mutable);
  return fixed ? value : declare({std::move(name), value.type()}, value);
}

Expr Builder::variable(std::string name, const Expr& initial) {
  return declare({std::move(name), initial.type(), true}, initial);
}

Expr Builder::array(std::string name, DType dtype, int64_t length, bool zeroed) {
  return declare({std::move(name), {dtype, Type::Form::Pointer}, false, std::max<int64_t>(length, 1)},
                 zeroed ? integer(dtype, 0) : Expr());
}

Dim Builder::index(std::string name, const Expr& value, int64_t min, int64_t max) {
  MLPK_ASSERT(is_integer(value.dtype()));
  return as_index(declare({std::move(name), kIndex}, value), min, max);
}

Dim Builder::index(std::string name, const Dim& value) {
  if (value.is_constant() || value.as_symbol()) return value;
  return index(std::move(name), value, value.lower(), value.upper());
}

void Builder::assign(const Expr& place, const Expr& value) {
  MLPK_ASSERT(place.type() == value.type());
  block_->push_back({Kind::Assign, 0, {place, value}});
}

void Builder::run(const Expr& call) { block_->push_back({Kind::Run, 0, {call}}); }
void Builder::loop(std::string name, const Dim& begin, const Dim& end, int64_t step, const LoopBody& body) {
  MLPK_ASSERT(step > 0);
  if (known_le(end, begin)) return;
  if (known_le(end, begin + step)) {
    when(less(begin, end), [&] { body(begin); });
    return;
  }
  int64_t last = end.upper() - 1;
  if (begin.is_constant()) last -= (last - begin.lower()) % step;
  const Expr counter = add_variable({std::move(name), kIndex});
  Block inner = collect([&] { body(as_index(counter, begin.lower(), last)); });
  block_->push_back({Kind::For, counter->variable, {begin, end, Dim(step)}, std::move(inner)});
}

void Builder::loops(std::span<const Dim> shape, const std::function<void(const std::vector<Dim>&)>& body) {
  std::vector<Dim> index(shape.size());
  const std::function<void(size_t)> nest = [&](size_t axis) {
    if (axis == shape.size()) {
      body(index);
      return;
    }
    loop("i", shape[axis], [&](const Dim& counter) {
      index[axis] = counter;
      nest(axis + 1);
    });
  };
  nest(0);
}

void Builder::repeat_while(const Expr& condition, const Body& body) {
  Block inner = collect(body);
  block_->push_back({Kind::While, 0, {condition}, std::move(inner)});
}

void Builder::when(const Expr& condition, const Body& body, const Body& otherwise) {
  if (is_literal(condition, true)) {
    body();
  } else if (!is_literal(condition, false)) {
    Stmt stmt{Kind::If, 0, {condition}, collect(body), collect(otherwise)};
    block_->push_back(std::move(stmt));
  } else if (otherwise) {
    otherwise();
  }
}

void Builder::interleave(size_t count, const std::function<void(size_t)>& body) {
  constexpr size_t kTogether = 4;
  for (size_t first = 0; first < count; first += kTogether) {
    std::vector<Block> blocks;
    size_t longest = 0;
    for (size_t i = first; i < std::min(first + kTogether, count); ++i)
      longest = std::max(longest, blocks.emplace_back(collect([&] { body(i); })).size());
    for (size_t left = longest; left > 0; --left) {
      for (Block& block : blocks) {
        if (left <= block.size()) block_->push_back(std::move(block[block.size() - left]));
      }
    }
  }
}

void Builder::rehearse(const Body& body) { collect(body); }

Function Builder::finish(const Expr& status) {
  block_->push_back({Kind::Return, 0, {status}});
  remove_unused(function_);
  verify(function_);
  return std::move(function_);
}

}  // namespace mlpk::kir
