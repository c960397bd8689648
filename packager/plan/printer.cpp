// A plan as text.
#include <array>

#include "formats/base/error.h"
#include "packager/ir/function.h"
#include "packager/ir/printer.h"
#include "packager/plan/arena.h"

namespace mlpk::plan {
namespace {

class Printer {
 public:
  explicit Printer(const Plan& plan) : plan_(plan) {}

  std::string print() {
    text_ =
        fmt::format("arena of {} bytes, at most {} alive at once\n", plan_.arena_bytes, peak_bytes(plan_));
    print(plan_.steps, "");
    return text_;
  }

 private:
  std::string place(const View& view) const {
    constexpr auto kKinds = std::to_array<std::string_view>({"input", "output", "constant", "arena", "band"});
    const Buffer& buffer = plan_.buffers[view.buffer];
    std::string text = fmt::format("{}@{}", kKinds[static_cast<size_t>(buffer.kind)], buffer.position);
    return view.offset == 0 ? text : fmt::format("{}+({})", text, to_string(view.offset));
  }

  std::string scalar(const Scalar& value) const {
    const View* view = std::get_if<View>(&value);
    return view != nullptr ? place(*view) : to_string(std::get<ir::Dim>(value));
  }

  std::string operand(ir::Value value, const View& view) const {
    return fmt::format("%{} {} at {}{}", value.node->id, to_string(value.type()), place(view),
                       is_dense(view, value.shape()) ? "" : " by " + to_string(view.strides));
  }

  void print(const Steps& steps, const std::string& indent) {
    for (const Step& step : steps) {
      text_ += indent;
      std::visit([&](const auto& action) { print(action, indent + "    "); }, step.action);
    }
  }

  void print(const Require& require, const std::string& /*inner*/) {
    text_ += fmt::format("require {}\n", to_string(*require.node->as<ir::Require>()));
  }
  void print(const Bind& bind, const std::string& /*inner*/) {
    text_ += fmt::format("bind {} = {}\n", bind.node->as<ir::Bind>()->symbol.name, scalar(bind.value));
  }

  void print(const Call& call, const std::string& inner) {
    text_ += "call";
    for (const ir::Node* node : call.nodes)
      text_ += fmt::format(" {}{}", name(node->op), node == call.anchor ? "*" : "");
    text_ += "\n";
    for (const auto& [value, view] : call.memory)
      text_ += fmt::format("{}reads {}\n", inner, operand(value, view));
    for (size_t i = 0; i < call.results.size(); ++i)
      text_ += fmt::format("{}writes {}\n", inner, operand(call.results[i], call.destinations[i]));
  }

  void print(const Strips& strips, const std::string& inner) {
    text_ += fmt::format("strips of {} lines, with {} bytes in {}\n", strips.height, strips.bytes,
                         strips.memory ? place(*strips.memory) : "scratch");
    for (const Call& stage : strips.stages) {
      text_ += inner;
      print(stage, inner + "    ");
    }
  }

  void print(const Invoke& invoke, const std::string& inner) {
    const ir::Call& call = *invoke.node->as<ir::Call>();
    text_ += fmt::format("invoke {} {}, with {} bytes at {}\n", name(call.callee->convention),
                         full_name(*call.callee), plan_.buffers[invoke.workspace.buffer].bytes,
                         place(invoke.workspace));
    for (size_t i = 0; i < invoke.inputs.size(); ++i)
      text_ += fmt::format("{}reads {}\n", inner, operand(invoke.node->inputs[i], invoke.inputs[i]));
    for (int i = 0; i < std::ssize(invoke.outputs); ++i)
      text_ += fmt::format("{}writes {}\n", inner, operand(invoke.node->result(i), invoke.outputs[i]));
  }

  void print(const Branch& branch, const std::string& inner) {
    text_ += fmt::format("if {}\n", scalar(branch.condition));
    print(branch.then_steps, inner);
    text_ += inner.substr(4) + "else\n";
    print(branch.else_steps, inner);
  }

  void print(const Loop& loop, const std::string& inner) {
    text_ += fmt::format("loop {} trips, counted at {}\n", scalar(loop.trips), place(loop.counter));
    print(loop.body, inner);
    for (const Loop::Transfer& move : loop.carried)
      text_ += fmt::format("{}carry {} to {}\n", inner, place(move.from), place(move.to));
    for (const Loop::Transfer& move : loop.stacked)
      text_ += fmt::format("{}stack {} on {}\n", inner, place(move.from), place(move.to));
  }

  const Plan& plan_;
  std::string text_;
};

}  // namespace

std::string to_string(const Plan& plan) { return Printer(plan).print(); }

}  // namespace mlpk::plan
