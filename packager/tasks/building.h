// What the tasks' graphs are put together from.
#pragma once

#include <functional>
#include <span>

#include "packager/import/import.h"
#include "packager/ir/builder.h"
#include "packager/ir/function.h"

namespace mlpk::tasks {

using ir::Builder;
using ir::Dim;
using ir::Value;
using ir::Values;

ir::FunctionPtr define(std::string name, const std::function<void(Builder&)>& body,
                       ir::Convention convention = ir::Convention::Internal);

// These keep all that the port says beyond its name and type.
Value add_input(Builder& b, const ir::Port& port);
void add_output(Builder& b, Value value, const ir::Port& port);

// The callee's free dimensions become those of a graph that has none yet, but for any that has one value.
// Gives them as a call does, for type_at_call().
ir::Call dimensions_like(Builder& b, const ir::Signature& callee);
// The same, and then its inputs.
Values inputs_like(Builder& b, const ir::Signature& callee);
// The results of a call become the graph's outputs, with the callee's ports and its state.
void outputs_like(Builder& b, const ir::Signature& callee, const Values& results);

// A graph that has the first's inputs and the last's outputs. Each gets the outputs of the one before. Only a
// stage that is alone may have state.
ir::Graph chain(const std::vector<ir::FunctionPtr>& stages);

ir::Port optional_input(std::string name, DType dtype, double fallback, std::vector<std::string> labels = {});

// A model's outputs make way for others. Gives them by name.
std::map<std::string, Value> take_outputs(ir::Graph& graph);

// What a model's input of a usual name gets beside its ids, [1, count]: a mask of ones, positions, and so on.
Value usual_input(Builder& b, const import::DeclaredInput& input, Value ids, const Dim& past);
[[noreturn]] void refuse_input(const import::DeclaredInput& input);

// Hands out places in a built-in function's arena.
class Arena {
 public:
  int64_t take(int64_t bytes);
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

struct Builtin {
  std::string symbol;             // which is also the stem of its header in the prelude
  std::vector<Tensor> constants;  // its first inputs
  ir::Signature signature;        // without those
  int64_t arena_bytes = 0;
  std::vector<ir::FunctionPtr> parts;
  int64_t kept_bytes = 0;
};

template <class T>
Tensor settings_tensor(const T& settings) {
  return Tensor::from_bytes(DType::U8, {sizeof settings}, &settings);
}

// A function of the signature that calls it with its constants.
ir::FunctionPtr define(std::string name, const Builtin& builtin);

}  // namespace mlpk::tasks
