#include "packager/lower/lower.h"

#include <algorithm>
#include <set>
#include <utility>

#include "formats/base/lists.h"
#include "packager/ctext/names.h"
#include "packager/lower/builtin.h"
#include "packager/lower/kernel_memo.h"
#include "packager/plan/arena.h"

namespace mlpk::lower {
namespace {

using plan::Buffer;
using plan::View;

std::vector<std::string> source_nodes(const plan::Call& call) {
  std::vector<std::string> names;
  const auto add = [&](const ir::Node& node) {
    if (!node.origin.empty() && !contains(names, node.origin)) names.push_back(node.origin);
  };
  for (const ir::Node* node : call.nodes) add(*node);
  if (names.empty()) add(*call.results[0].node);
  return names;
}

// A constant's name in the model, or else that of the node. Converters join the names of nodes that they have
// merged with semicolons.
std::string name_of(const ir::Node& node) {
  const auto* constant = node.as<ir::Constant>();
  const std::string& name = constant != nullptr && !constant->name.empty() ? constant->name : node.origin;
  return name.substr(0, name.find(';'));
}

}  // namespace

// Goes through the steps in the order of the code, so that the weights lie in that order too.
class BodyLowering {
 public:
  BodyLowering(Function& function, Lowering& all)
      : function_(function), plan_(function.plan), summary_(function.summary), all_(all) {}

  void run() {
    lower(plan_.steps);
    record_buffers();
    summary_.arena_bytes = plan_.arena_bytes;
    summary_.caches = plan_.caches;
  }

 private:
  void lower(const plan::Steps& steps) {
    for (const plan::Step& step : steps) {
      tick();
      std::visit([&](const auto& action) { lower(action); }, step.action);
    }
  }

  // Lifetimes count each of the plan's steps and each loop's end. The profile hook counts only calls.
  void tick() { calls_before_.push_back(std::ssize(summary_.steps)); }

  void record_buffers() {
    tick();
    const std::vector<plan::Lifetime> lives = plan::lifetimes(plan_);
    for (size_t i = 0; i < lives.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind != Buffer::Kind::Arena || buffer.bytes == 0 || lives[i].first < 0) continue;
      if (inner_arenas_.contains(static_cast<int>(i))) continue;
      const int64_t first = calls_before_.at(lives[i].first);
      const int64_t last = calls_before_.at(lives[i].last + 1) - 1;
      if (first <= last) summary_.buffers.push_back({buffer.position, buffer.bytes, first, last});
    }
  }

  void read(const plan::Scalar& value) {
    const View* view = std::get_if<View>(&value);
    const ir::Node* constant = view != nullptr ? plan_.buffers[view->buffer].constant : nullptr;
    if (constant != nullptr && !function_.constants.contains(view->buffer))
      function_.constants[view->buffer] =
          all_.pool_.add(constant->as<ir::Constant>()->value, name_of(*constant));
  }

  void lower(const plan::Require& /*require*/) {}
  void lower(const plan::Bind& bind) { read(bind.value); }

  KernelUse kernel_for(const plan::Call& call, const std::vector<std::string>& nodes) {
    std::vector<const Override*> overrides;
    bool is_named = false;
    for (const Override& override : all_.overrides_) {
      if (!override.node.empty() && std::ranges::count(nodes, override.node) == 0) continue;
      overrides.push_back(&override);
      is_named = is_named || !override.node.empty();
    }
    const auto generate = [&] {
      return all_.library_.add(call, summary_.signature.symbols, nodes, overrides);
    };
    return is_named ? generate() : memo_.use_for(call, generate);
  }

  Operand operand(const plan::Call& call, const kernels::Argument& argument) {
    if (argument.name.empty()) {
      read(argument.view);
      return argument.view;
    }
    if (argument.derive && !argument.source) return all_.pool_.add(argument.data, argument.name);
    const ir::Node* computed = call.anchor != nullptr ? call.anchor : call.results[0].node;
    const std::string owner = name_of(argument.source ? *argument.source.node : *computed);
    return all_.pool_.add(argument.data, owner + " " + argument.name);
  }

  KernelUse lower(const plan::Call& call) {
    const std::vector<std::string> nodes = source_nodes(call);
    KernelUse use = kernel_for(call, nodes);
    const int64_t weights_before = all_.pool_.weights().size;
    Launch& launch =
        function_.launches[&call] = {use.number, summary_.steps.size(), {}, use.shared ? use.work : 0};
    for (const auto& argument : use.arguments)
      launch.operands.push_back(argument ? operand(call, *argument) : Operand());
    for (size_t i = 0; i < call.results.size(); ++i)
      function_.tensors.emplace(call.destinations[i].buffer, name_of(*call.results[i].node));
    summary_.scratch_bytes = std::max(summary_.scratch_bytes, use.scratch_bytes);
    summary_.steps.push_back(
        {{all_.program_.kernels[use.number].name, nodes, use.work.upper(), to_string(call.results[0].type()),
          all_.pool_.weights().size - weights_before, use.scratch_bytes, within_},
         arena_bytes(call) + use.scratch_bytes});
    return use;
  }

  // Where the bands are in the scratch, the kernels have theirs after them.
  void lower(const plan::Strips& strips) {
    const auto outer = std::exchange(within_, "strip");
    const int64_t band_scratch = strips.memory ? 0 : strips.bytes;
    ir::Dim work = 0;
    for (const plan::Call& stage : strips.stages) {
      const KernelUse use = lower(stage);
      work = work + use.work;
      summary_.scratch_bytes = std::max(summary_.scratch_bytes, band_scratch + use.scratch_bytes);
      summary_.steps.back().scratch_bytes += band_scratch;
      summary_.steps.back().memory_bytes += strips.bytes;
    }
    if (strips.memory) function_.tensors.emplace(strips.memory->buffer, "bands");
    function_.shared_work[&strips] = strips.memory ? 0 : work;
    within_ = outer;
  }

  int64_t arena_bytes(const plan::Call& call) const {
    std::set<int> used;
    for (const View& view : call.destinations) used.insert(view.buffer);
    for (const auto& [value, view] : call.memory) used.insert(view.buffer);
    int64_t bytes = 0;
    for (const int index : used) {
      if (plan_.buffers[index].kind == Buffer::Kind::Arena) bytes += plan_.buffers[index].bytes;
    }
    return bytes;
  }

  void lower(const plan::Invoke& invoke) {
    const ir::Node& node = *invoke.node;
    Function& callee = all_.program_.functions[all_.program_.positions.at(node.as<ir::Call>()->callee.get())];
    const ir::Function& source = *callee.source;
    function_.first_steps[&invoke] = summary_.steps.size();
    function_.tensors.emplace(invoke.workspace.buffer, source.name + " workspace");
    for (const View& view : invoke.inputs) read(view);
    for (const View& view : invoke.outputs) function_.tensors.emplace(view.buffer, name_of(node));
    summary_.imports.insert(callee.summary.imports.begin(), callee.summary.imports.end());
    summary_.kept.insert(callee.summary.kept.begin(), callee.summary.kept.end());
    if (source.has_body() || source.convention == ir::Convention::Builtin)
      return take_steps(callee.summary, node.origin, invoke.workspace.buffer);
    summary_.steps.push_back(
        {{.kernel = source.convention == ir::Convention::Packed ? "import" : callee.summary.body,
          .nodes = {node.origin.empty() ? full_name(source) : node.origin},
          .result = node.types.empty() ? "" : to_string(node.types[0]),
          .within = within_,
          .callee = full_name(source)},
         source.workspace_bytes});
  }

  // A callee's steps are numbered among its caller's, and its buffers lie within one of the caller's.
  void take_steps(FunctionCode& callee, const std::string& origin, int arena) {
    const int64_t first = std::ssize(summary_.steps);
    for (StepInfo& inner : callee.steps) {
      StepInfo& step = summary_.steps.emplace_back(inner);
      inner.weight_bytes = 0;
      if (!step.callee) step.callee = callee.name;
      if (!step.within) step.within = within_;
      for (std::string& name : step.nodes) {
        if (!origin.empty()) name = fmt::format("{}/{}", origin, name);
      }
    }
    for (const manifest::PlanBuffer& buffer : callee.buffers) {
      summary_.buffers.push_back({plan_.buffers[arena].position + buffer.offset, buffer.bytes,
                                  first + buffer.first, first + buffer.last});
    }
    inner_arenas_.insert(arena);
    summary_.scratch_bytes = std::max(summary_.scratch_bytes, callee.scratch_bytes);
  }

  void lower(const plan::Branch& branch) {
    const auto outer = std::exchange(within_, "branch");
    read(branch.condition);
    lower(branch.then_steps);
    lower(branch.else_steps);
    within_ = outer;
  }

  void lower(const plan::Loop& loop) {
    read(loop.first_condition);
    read(loop.trips);
    const auto outer = std::exchange(within_, "loop");
    lower(loop.body);
    within_ = outer;
    tick();
    read(loop.next_condition);
    for (const auto* transfers : {&loop.stacked, &loop.carried}) {
      for (const plan::Loop::Transfer& transfer : *transfers) read(transfer.from);
    }
  }

  Function& function_;
  const plan::Plan& plan_;
  FunctionCode& summary_;
  Lowering& all_;
  KernelMemo memo_;
  std::set<int> inner_arenas_;               // buffers
  std::vector<int64_t> calls_before_ = {0};  // by the time of plan::Lifetime, which starts at 1
  std::optional<std::string> within_;
};

Lowering::Lowering(Program& program, kernels::Choices choices, const std::vector<std::string>& overrides)
    : program_(program), library_(program, choices), pool_(program.target->alignment, choices.model_bytes) {
  for (const std::string& text : overrides) overrides_.push_back(parse_override(text));
}

Function& Lowering::add(const ir::FunctionPtr& function) {
  program_.positions[function.get()] = program_.functions.size();
  return program_.functions.emplace_back(
      Function{function, {.name = function->name, .signature = function->signature()}});
}

void Lowering::define(const ir::FunctionPtr& function, plan::Plan plan) {
  const auto callees = std::ssize(program_.functions) - public_count_;
  Function& lowered = add(function);
  lowered.plan = std::move(plan);
  lowered.summary.body = function->convention == ir::Convention::Typed
                             ? fmt::format("{}_body_{}", program_.prefix, public_count_++)
                             : fmt::format("mlpk_internal_{}_{}", c_word(function->name), callees);
  BodyLowering(lowered, *this).run();
}

int64_t Lowering::declare(const ir::FunctionPtr& function) {
  Function& declared = add(function);
  FunctionCode& summary = declared.summary;
  if (function->convention == ir::Convention::Builtin) {
    lay_out_builtin(declared, program_);
    return summary.arena_bytes;
  }
  if (function->convention == ir::Convention::Packed) {
    summary.package = function->package;
    summary.imports = {import_count_++};
  } else {
    summary.body = program_.prefix + "_" + function->symbol;
  }
  return function->workspace_bytes;
}

std::vector<std::string> Lowering::finish() {
  program_.weights = pool_.weights();
  std::vector<std::string> unused;
  for (const Override& override : overrides_) {
    if (!library_.has_followed(override)) unused.push_back(override.text);
  }
  return unused;
}

}  // namespace mlpk::lower
