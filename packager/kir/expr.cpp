#include "packager/kir/expr.h"

#include <bit>
#include <cmath>
#include <limits>

#include "formats/base/error.h"

namespace mlpk::kir {
namespace {

constexpr Type kBool{DType::Bool};

Expr make(Expr::Kind kind, Type type, std::string text, std::vector<Expr> operands = {}) {
  return Expr(Expr::Node{kind, type, std::move(text), std::move(operands)});
}

bool are_indices(const Expr& a, const Expr& b) {
  return a->kind == Expr::Kind::Index && b->kind == Expr::Kind::Index;
}

Expr comparison(std::string op, const Expr& a, const Expr& b) {
  MLPK_ASSERT(a.type() == b.type() && a.type().form == Type::Form::Scalar);
  return make(Expr::Kind::Binary, kBool, std::move(op), {a, b});
}

}  // namespace

Expr::Expr(const Dim& index) : Expr(Node{Expr::Kind::Index, {DType::I64}, {}, {}, index}) {}

Expr Expr::operator[](const Expr& index) const {
  MLPK_ASSERT(type().is_pointer() && is_integer(index.dtype()));
  return make(Expr::Kind::Element, {dtype()}, {}, {*this, index});
}

Expr number(DType dtype, double value) {
  if (!is_float(dtype)) return integer(dtype, static_cast<int64_t>(value));
  MLPK_ASSERT(!is_storage_only(dtype));
  const bool single = dtype == DType::F32;
  if (single) value = static_cast<float>(value);
  if (!std::isfinite(value)) {
    const uint64_t bits =
        single ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
    return make(Expr::Kind::Literal, {dtype}, fmt::format("mlpk_{}_from_bits({:#x}U)", name(dtype), bits));
  }
  std::string text = single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return make(Expr::Kind::Literal, {dtype}, single ? text + "f" : text);
}

Expr integer(DType dtype, int64_t value) {
  if (is_float(dtype) && !is_storage_only(dtype)) return number(dtype, static_cast<double>(value));
  if (dtype == DType::I64) return Dim(value);
  if (dtype == DType::U64)
    return make(Expr::Kind::Literal, {dtype}, fmt::format("UINT64_C({})", static_cast<uint64_t>(value)));
  if (dtype == DType::I32 && value == std::numeric_limits<int32_t>::min()) return named(dtype, "INT32_MIN");
  return make(Expr::Kind::Literal, {dtype}, fmt::format("{}{}", value, dtype == DType::U32 ? "U" : ""));
}

Expr boolean(bool value) { return integer(DType::Bool, value ? 1 : 0); }

Expr named(DType dtype, std::string macro) { return make(Expr::Kind::Literal, {dtype}, std::move(macro)); }

bool is_literal(const Expr& expr, bool value) {
  return expr->kind == Expr::Kind::Literal && expr->text == (value ? "1" : "0");
}

Expr unary(std::string op, const Expr& x) { return make(Expr::Kind::Unary, x.type(), std::move(op), {x}); }

Expr binary(std::string op, const Expr& a, const Expr& b) {
  MLPK_ASSERT(a.type() == b.type());
  return make(Expr::Kind::Binary, a.type(), std::move(op), {a, b});
}

Expr less(const Expr& a, const Expr& b) {
  if (are_indices(a, b)) {
    if (known_le(b->index, a->index)) return boolean(false);
    if (known_lt(a->index, b->index)) return boolean(true);
  }
  return comparison("<", a, b);
}

Expr less_equal(const Expr& a, const Expr& b) {
  if (are_indices(a, b)) {
    if (known_le(a->index, b->index)) return boolean(true);
    if (known_lt(b->index, a->index)) return boolean(false);
  }
  return comparison("<=", a, b);
}

Expr equal(const Expr& a, const Expr& b) {
  if (are_indices(a, b) && a->index == b->index) return boolean(true);
  return comparison("==", a, b);
}

Expr both(const Expr& a, const Expr& b) {
  if (is_literal(a, true) || is_literal(b, false)) return b;
  if (is_literal(b, true) || is_literal(a, false)) return a;
  return comparison("&&", a, b);
}

Expr either(const Expr& a, const Expr& b) {
  if (is_literal(a, false) || is_literal(b, true)) return b;
  if (is_literal(b, false) || is_literal(a, true)) return a;
  return comparison("||", a, b);
}

Expr negation(const Expr& condition) {
  if (is_literal(condition, true) || is_literal(condition, false))
    return boolean(is_literal(condition, false));
  return unary("!", condition);
}

Expr within(const Dim& index, const Dim& size) {
  const Expr low = less_equal(Dim(0), index);
  const Expr high = less(index, size);
  if (low->kind == Expr::Kind::Literal || high->kind == Expr::Kind::Literal) return both(low, high);
  return less(cast(DType::U64, index), cast(DType::U64, size));
}

Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  MLPK_ASSERT(condition.type() == kBool && yes.type() == no.type());
  if (is_literal(condition, true)) return yes;
  if (is_literal(condition, false)) return no;
  return make(Expr::Kind::Select, yes.type(), {}, {condition, yes, no});
}

Expr cast(Type type, const Expr& x) { return make(Expr::Kind::Cast, type, {}, {x}); }

Expr offset(const Expr& pointer, const Expr& elements) {
  MLPK_ASSERT(pointer.type().is_pointer() && is_integer(elements.dtype()));
  if (elements->kind == Expr::Kind::Index && elements->index == 0) return pointer;
  return make(Expr::Kind::Binary, pointer.type(), "+", {pointer, elements});
}

Expr call(Type type, std::string function, std::vector<Expr> arguments) {
  return make(Expr::Kind::Call, type, std::move(function), std::move(arguments));
}

}  // namespace mlpk::kir
