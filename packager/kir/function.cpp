// Passes over a kernel's code.
#include "packager/kir/function.h"

#include <functional>

#include "formats/base/error.h"

namespace mlpk::kir {
namespace {

using Kind = Stmt::Kind;

// Calls `visit` with the number of each variable that the expression reads.
void for_each_variable(const Expr& expr, const std::function<void(int)>& visit) {
  if (expr->kind == Expr::Kind::Variable) visit(expr->variable);
  for (const ir::Symbol& symbol : expr->index.symbols()) visit(symbol.id);
  for (const Expr& operand : expr->operands) for_each_variable(operand, visit);
}

// The variable that a statement sets as a whole, or -1.
int written_variable(const Stmt& stmt) {
  if (stmt.kind == Kind::Declare) return stmt.variable;
  if (stmt.kind == Kind::Assign && stmt.operands[0]->kind == Expr::Kind::Variable)
    return stmt.operands[0]->variable;
  return -1;
}

// Marks what is read by the statements that matter. Returns whether any does.
bool mark(const Block& block, std::vector<bool>& used) {
  bool any = false;
  for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
    const int written = written_variable(*stmt);
    if (written >= 0 && !used[written]) continue;
    if (stmt->kind == Kind::For || stmt->kind == Kind::If) {
      const bool in_otherwise = mark(stmt->otherwise, used);
      if (!mark(stmt->body, used) && !in_otherwise) continue;
    } else {
      mark(stmt->body, used);
    }
    for (const Expr& operand : stmt->operands)
      for_each_variable(operand, [&](int variable) { used[variable] = true; });
    any = true;
  }
  return any;
}

void sweep(Block& block, const std::vector<bool>& used) {
  for (Stmt& stmt : block) {
    sweep(stmt.body, used);
    sweep(stmt.otherwise, used);
  }
  std::erase_if(block, [&](const Stmt& stmt) {
    if (stmt.kind == Kind::For || stmt.kind == Kind::If) return stmt.body.empty() && stmt.otherwise.empty();
    const int written = written_variable(stmt);
    return written >= 0 && !used[written];
  });
}

void verify_block(const Function& function, const Block& block, std::vector<bool>& visible) {
  for (const Stmt& stmt : block) {
    for (const Expr& operand : stmt.operands) {
      for_each_variable(operand, [&](int variable) {
        if (!visible.at(variable))
          bug("a kernel uses \"{}\" outside its scope", function.variables[variable].name);
      });
    }
    if (stmt.kind == Kind::Assign) {
      const Expr& place = stmt.operands[0];
      const bool writable =
          place->kind == Expr::Kind::Element
              ? place->operands[0].type().form == Type::Form::Pointer
              : place->kind == Expr::Kind::Variable && function.variables[place->variable].is_mutable;
      if (!writable) bug("a kernel writes to a constant");
    }
    if (stmt.kind == Kind::Declare || stmt.kind == Kind::For) visible[stmt.variable] = true;
    verify_block(function, stmt.body, visible);
    verify_block(function, stmt.otherwise, visible);
    if (stmt.kind == Kind::For) visible[stmt.variable] = false;
  }
  for (const Stmt& stmt : block) {
    if (stmt.kind == Kind::Declare) visible[stmt.variable] = false;
  }
}

}  // namespace

void remove_unused(Function& function) {
  // A loop can carry a use back to an earlier assignment, so marking repeats until it settles.
  std::vector<bool> used(function.variables.size());
  for (std::vector<bool> before; before != used;) {
    before = used;
    mark(function.body, used);
  }
  sweep(function.body, used);
  std::erase_if(function.parameters, [&](int variable) { return !used[variable]; });
}

void verify(const Function& function) {
  std::vector<bool> visible(function.variables.size());
  for (const int parameter : function.parameters) visible[parameter] = true;
  verify_block(function, function.body, visible);
}

}  // namespace mlpk::kir
