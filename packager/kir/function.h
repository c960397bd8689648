// A kernel as structured code. A variable's number is its identity; its name is only a hint for the
// printer. An index variable is also the ir::Symbol with that number, and never changes once set.
#pragma once

#include <string>
#include <vector>

#include "packager/kir/expr.h"

namespace mlpk::kir {

struct Variable {
  std::string name;
  Type type;
  bool is_mutable = false;
  int64_t length = 0;  // above zero for a local array, whose type is a pointer to its elements
};

struct Stmt;
using Block = std::vector<Stmt>;

struct Stmt {
  enum class Kind : uint8_t {
    Declare,  // variable = operands[0]; an array may have none
    Assign,   // operands[0] = operands[1]
    Run,      // operands[0]
    For,      // variable from operands[0], while below operands[1], in steps of operands[2]
    While,    // operands[0]
    If,       // operands[0]
    Return,   // operands[0]
  };
  Kind kind;
  int variable = 0;
  std::vector<Expr> operands;
  Block body;
  Block otherwise;
};

// Returns an int status. Memory written through one pointer parameter is reached through no other.
struct Function {
  std::vector<Variable> variables;
  std::vector<int> parameters;
  Block body;
  bool aliased = false;              // lifts that promise
  bool has_narrow_counters = false;  // loops count in 32 bits where that is enough
};

// Removes parameters and variables that nothing reads, and the control flow that this leaves empty.
void remove_unused(Function& function);

// Throws InternalError for a variable outside its scope or a write to what is constant.
void verify(const Function& function);

// "(parameters) {\n ... }\n", to follow "int name". Functions that differ only in numbering print alike.
// `names` are for the first variables, in place of their hints.
std::string to_c(const Function& function, const std::vector<std::string>& names = {});
std::string to_c(Type type);

}  // namespace mlpk::kir
