// Writes a kernel's statements in order. Names are hints: lower-case words that do not end in a digit.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "packager/kir/function.h"

namespace mlpk::kir {

class Builder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Dim& counter)>;

  // The graph's symbols become the first parameters, so that its Dims are indices here as they stand.
  explicit Builder(std::span<const ir::Symbol> symbols);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  Expr parameter(std::string name, Type type);
  Dim index_parameter(std::string name, int64_t min, int64_t max);

  // Evaluates an expression here, once.
  Expr let(std::string name, const Expr& value);
  Expr variable(std::string name, const Expr& initial);
  Expr array(std::string name, DType dtype, int64_t length,
             bool zeroed = false);  // on the stack: keep it small

  // An integer as an index. The generator vouches for the bounds wherever the index is used.
  Dim index(std::string name, const Expr& value, int64_t min, int64_t max);
  Dim index(std::string name, const Dim& value);

  void assign(const Expr& place, const Expr& value);
  void run(const Expr& call);
  void run(std::string function, std::vector<Expr> arguments) {
    run(call(kVoid, std::move(function), std::move(arguments)));
  }

  // A loop that the bounds show to run once is written as its body, and one that never runs not at all.
  void loop(std::string name, const Dim& begin, const Dim& end, int64_t step, const LoopBody& body);
  void loop(std::string name, const Dim& count, const LoopBody& body) {
    loop(std::move(name), 0, count, 1, body);
  }
  // Nested loops over a shape, in row-major order.
  void loops(std::span<const Dim> shape, const std::function<void(const std::vector<Dim>& index)>& body);
  void repeat_while(const Expr& condition, const Body& body);
  void when(const Expr& condition, const Body& body, const Body& otherwise = nullptr);

  // Writes some independent bodies statement by statement in turns, so that a processor overlaps their long
  // chains of arithmetic. Their last statements come last, in order.
  void interleave(size_t count, const std::function<void(size_t)>& body);

  // Runs `body` and throws away what it writes.
  void rehearse(const Body& body);

  // Ends the function with this status, removes what is unused and verifies the rest.
  Function finish(const Expr& status);

 private:
  Expr declare(Variable variable, const Expr& initial);
  Expr add_variable(Variable variable);
  Block collect(const Body& body);

  Function function_;
  Block* block_ = &function_.body;
};

}  // namespace mlpk::kir
