// Expressions of the kernel IR: typed trees with C's meaning, and no side effects.
//
// Loop counters and addresses are not trees but ir::Dims over the function's index variables. A polynomial
// shows at once whether an access is contiguous, and splitting an index to join it again costs nothing.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/size/dim.h"
#include "formats/tensor/dtype.h"

namespace mlpk::kir {

using ir::Dim;

struct Type {
  // A Vector has the variant's lanes. It is an mlpk_vf for F32 and an mlpk_vl for I64. Any other is an
  // mlpk_vi: a mask for Bool, and the bits of a 16-bit float.
  enum class Form : uint8_t { Scalar, Vector, Pointer, ConstPointer, Void };
  DType dtype = DType::F32;
  Form form = Form::Scalar;

  bool is_vector() const { return form == Form::Vector; }
  bool is_pointer() const { return form == Form::Pointer || form == Form::ConstPointer; }
  bool operator==(const Type&) const = default;
};

constexpr Type kVector{DType::F32, Type::Form::Vector};
constexpr Type kWords{DType::I32, Type::Form::Vector};
constexpr Type kMask{DType::Bool, Type::Form::Vector};
constexpr Type kVoid{DType::Bool, Type::Form::Void};

class Expr {
 public:
  enum class Kind : uint8_t { Literal, Index, Variable, Unary, Binary, Select, Cast, Element, Call };

  struct Node {
    Kind kind;
    Type type;
    std::string text;  // a literal, an operator or a function's name
    std::vector<Expr> operands;
    Dim index;         // for Index
    int variable = 0;  // for Variable
  };

  Expr() = default;
  Expr(const Dim& index);  // NOLINT(google-explicit-constructor): an index is an i64
  explicit Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node* operator->() const { return node_.get(); }
  Type type() const { return node_->type; }
  DType dtype() const { return node_->type.dtype; }

  // An element of a pointer or array: to read, or to give to Builder::assign.
  Expr operator[](const Expr& index) const;
  Expr operator[](const Dim& index) const { return (*this)[Expr(index)]; }

 private:
  std::shared_ptr<const Node> node_;
};

// A number of a type that C has. A storage-only float's literal is its bits, so it is an integer.
Expr number(DType dtype, double value);
Expr integer(DType dtype, int64_t value);
Expr boolean(bool value);
Expr named(DType dtype, std::string macro);
bool is_literal(const Expr& expr, bool value);  // of Bool

// C's operators on operands of one type. Signed overflow is the generator's to avoid.
Expr unary(std::string op, const Expr& x);
Expr binary(std::string op, const Expr& a, const Expr& b);
inline Expr operator+(const Expr& a, const Expr& b) { return binary("+", a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary("-", a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary("*", a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary("/", a, b); }

// Scalar conditions. Those that the bounds of indices decide become literals.
Expr less(const Expr& a, const Expr& b);
Expr less_equal(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr negation(const Expr& condition);
Expr within(const Dim& index, const Dim& size);  // 0 <= index < size

// Evaluates only the chosen operand.
Expr select(const Expr& condition, const Expr& yes, const Expr& no);

// C's conversion of a scalar or a pointer.
Expr cast(Type type, const Expr& x);
inline Expr cast(DType dtype, const Expr& x) { return cast(Type{dtype}, x); }

Expr offset(const Expr& pointer, const Expr& elements);

// A function of the prelude. One that has an effect is kVoid and goes to Builder::run.
Expr call(Type type, std::string function, std::vector<Expr> arguments);

}  // namespace mlpk::kir
