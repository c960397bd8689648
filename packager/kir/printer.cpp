// Kernel IR to C.
#include <algorithm>
#include <cctype>
#include <map>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "packager/kir/function.h"

namespace mlpk::kir {
namespace {

bool is_word(const std::string& text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

class Printer {
 public:
  Printer(const Function& function, std::vector<std::string> names)
      : function_(function), names_(std::move(names)) {
    names_.resize(function.variables.size());
  }

  std::string print() {
    for (const int parameter : function_.parameters) {
      const Type type = function_.variables[parameter].type;
      text_ += fmt::format("{}{} {}{}", text_.empty() ? "" : ", ", to_c(type),
                           type.is_pointer() && !function_.aliased ? "restrict " : "", declare(parameter));
    }
    text_ = fmt::format("({}) {{\n", text_.empty() ? "void" : text_);
    block(function_.body, 1);
    return text_ + "}\n";
  }

 private:
  // Hints are words without digits, so a counter after them makes them unique.
  const std::string& declare(int variable) {
    if (!names_[variable].empty()) return names_[variable];
    const std::string& hint = function_.variables[variable].name;
    MLPK_ASSERT(is_word(hint) && std::isdigit(hint.back()) == 0);
    const int earlier = counts_[hint]++;
    return names_[variable] = earlier == 0 ? hint : fmt::format("{}{}", hint, earlier);
  }

  // Parenthesised unless it binds as tightly as a name does.
  std::string operand(const Expr& expr) {
    using enum Expr::Kind;
    std::string text = expression(expr);
    const Expr::Kind kind = expr->kind;
    const bool tight = kind == Variable || kind == Element || kind == Call ||
                       (kind == Literal && text[0] != '-') || (kind == Index && is_word(text));
    return tight ? text : "(" + text + ")";
  }

  std::string expression(const Expr& expr) {
    using enum Expr::Kind;
    const std::vector<Expr>& x = expr->operands;
    switch (expr->kind) {
      case Literal: return expr->text;
      case Index: return ir::to_c(expr->index, [&](const ir::Symbol& symbol) { return names_[symbol.id]; });
      case Variable: return names_[expr->variable];
      case Unary: return expr->text + operand(x[0]);
      case Binary: return fmt::format("{} {} {}", operand(x[0]), expr->text, operand(x[1]));
      case Select: return fmt::format("{} ? {} : {}", operand(x[0]), operand(x[1]), operand(x[2]));
      case Cast: return fmt::format("({}){}", to_c(expr.type()), operand(x[0]));
      case Element: return fmt::format("{}[{}]", operand(x[0]), expression(x[1]));
      case Call: break;
    }
    const std::string arguments = joined(x, ", ", [&](const Expr& argument) { return expression(argument); });
    return fmt::format("{}({})", expr->text, arguments);
  }

  std::string declaration(const Stmt& stmt) {
    const Variable& variable = function_.variables[stmt.variable];
    const std::string& name = declare(stmt.variable);
    if (variable.length > 0) {
      const std::string start =
          stmt.operands.empty() ? "" : fmt::format(" = {{{}}}", expression(stmt.operands[0]));
      return fmt::format("MLPK_ALIGNED {} {}[{}]{};", to_c(Type{variable.type.dtype}), name, variable.length,
                         start);
    }
    std::string type = to_c(variable.type);
    if (!variable.is_mutable) type = variable.type.is_pointer() ? type + " const" : "const " + type;
    return fmt::format("{} {} = {};", type, name, expression(stmt.operands[0]));
  }

  std::string head(const Stmt& stmt) {
    using enum Stmt::Kind;
    const std::vector<Expr>& x = stmt.operands;
    switch (stmt.kind) {
      case Declare: return declaration(stmt);
      case Assign: return fmt::format("{} = {};", expression(x[0]), expression(x[1]));
      case Run: return expression(x[0]) + ";";
      case While: return fmt::format("while ({}) {{", expression(x[0]));
      case If: return fmt::format("if ({}) {{", expression(x[0]));
      case Return: return fmt::format("return {};", expression(x[0]));
      case For: break;
    }
    const std::string& name = declare(stmt.variable);
    const auto fits = [](const Expr& end) {
      return end->index.lower() > INT32_MIN / 2 && end->index.upper() < INT32_MAX / 2;
    };
    const bool is_narrow = function_.has_narrow_counters && std::ranges::all_of(x, fits);
    const std::string counter = is_narrow ? name + "_" : name;
    const std::string step =
        x[2]->index == 1 ? "++" + counter : fmt::format("{} += {}", counter, expression(x[2]));
    if (!is_narrow)
      return fmt::format("for (int64_t {0} = {1}; {0} < {2}; {3}) {{", name, expression(x[0]),
                         expression(x[1]), step);
    const auto narrowed = [&](const Expr& end) {
      return end->index.is_constant() ? expression(end) : fmt::format("(int32_t)({})", expression(end));
    };
    return fmt::format("for (int32_t {0} = {1}; {0} < {2}; {3}) {{ MLPK_INDEX({4});", counter, narrowed(x[0]),
                       narrowed(x[1]), step, name);
  }

  void block(const Block& statements, size_t depth) {
    const std::string indent(2 * depth, ' ');
    for (const Stmt& stmt : statements) {
      const std::string line = head(stmt);
      text_ += indent + line + "\n";
      if (line.back() != '{' && stmt.kind != Stmt::Kind::For) continue;
      block(stmt.body, depth + 1);
      if (!stmt.otherwise.empty()) text_ += indent + "} else {\n";
      block(stmt.otherwise, depth + 1);
      text_ += indent + "}\n";
    }
  }

  const Function& function_;
  std::vector<std::string> names_;
  std::map<std::string, int> counts_;
  std::string text_;
};

}  // namespace

std::string to_c(Type type) {
  std::string element(info(type.dtype).c_type);
  switch (type.form) {
    case Type::Form::Scalar: return element;
    case Type::Form::Vector:
      return type.dtype == DType::F32 ? "mlpk_vf" : type.dtype == DType::I64 ? "mlpk_vl" : "mlpk_vi";
    case Type::Form::Pointer: return element + "*";
    case Type::Form::ConstPointer: return "const " + element + "*";
    case Type::Form::Void: break;
  }
  return "void";
}

std::string to_c(const Function& function, const std::vector<std::string>& names) {
  return Printer(function, names).print();
}

}  // namespace mlpk::kir
