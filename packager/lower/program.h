// A module for one target with every decision made, and no C yet.
//
// A plan says which nodes each call computes, and on which buffers. Lowering adds how: each call gets a
// kernel, each kernel a schedule and kernel IR for every variant, and each weight its layout and its place.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "packager/ir/function.h"
#include "packager/kernels/kernel.h"
#include "packager/lower/constant_pool.h"

namespace mlpk::lower {

// A kernel on one variant.
struct Version {
  std::vector<std::pair<std::string_view, double>> costs;  // of each algorithm that could compute the call
  kernels::Schedule schedule;
  kir::Function code;
  std::vector<kernels::Kernel::Parameter> parameters;
  size_t owner = 0;  // the variant whose code it runs: itself, or the one that it extends
};

// Calls whose code is equal share a kernel, which is described by the first of them.
struct Kernel {
  std::string name;
  std::vector<ir::Type> operands;
  std::vector<ir::Type> results;
  std::vector<std::string> nodes;  // of the model
  std::vector<ir::Symbol> symbols;
  std::set<std::string> headers;  // of the prelude, beyond mlpk_kernel.h
  std::vector<Version> versions;  // by variant
};

// Nothing, where no variant reads the argument.
using Operand = std::variant<std::monostate, plan::View, Weight>;

struct Launch {
  int kernel = 0;
  size_t step = 0;  // among FunctionCode::steps
  std::vector<Operand> operands;
  ir::Dim shared_work;  // zero if threads cannot share it
};

// How a built-in function calls one of its parts.
struct PartCall {
  size_t function = 0;  // in Program::functions
  size_t first_step = 0;
  int64_t arena = 0;  // within the caller's
};

// The maps' keys point into the plan. A function without a body has only its summary.
struct Function {
  ir::FunctionPtr source;
  FunctionCode summary;
  plan::Plan plan;
  std::map<const plan::Call*, Launch> launches;
  std::map<const plan::Strips*, ir::Dim> shared_work;  // zero if threads cannot share them
  std::map<const plan::Invoke*, size_t> first_steps;
  std::map<int, Weight> constants;     // by buffer
  std::map<int, std::string> tensors;  // the name of each buffer of the arena: that of its first writer
  std::vector<PartCall> parts;
  std::map<std::string, int64_t> stored;  // by their ports: places in its kept bytes, or if none, its arena
  int first_part = 0;                     // the number of the first, among those of all functions
};

struct Program {
  std::string prefix;
  const target::Target* target = nullptr;
  std::vector<Kernel> kernels;
  std::deque<Function> functions;  // callees before their callers
  Weights weights;
  std::map<const ir::Function*, size_t> positions;  // in `functions`

  const Function& callee(const plan::Invoke& invoke) const {
    return functions[positions.at(invoke.node->as<ir::Call>()->callee.get())];
  }
};

// Throws InternalError if a launch does not give its kernel what that reads, or lies outside its memory.
void verify(const Program& program);

std::string to_string(const Program& program);

// "f32[1,64], f32[64,10] -> f32[1,10]"
std::string shapes_text(const Kernel& kernel);

}  // namespace mlpk::lower
