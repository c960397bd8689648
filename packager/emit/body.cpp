#include "packager/emit/body.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "formats/error.h"
#include "packager/emit/invoke.h"
#include "packager/emit/kernel_memo.h"
#include "packager/emit/names.h"
#include "packager/emit/prelude.h"
#include "packager/plan/arena.h"

namespace mlpk::emit {
namespace {

using plan::Buffer;
using plan::View;

// C compilers take more than linear time in a function's length, so a list of more steps than this is cut
// into parts, each a function.
constexpr int64_t kLongestList = 256;
constexpr int64_t kPartSteps = 64;

// With the steps inside it.
int64_t length(const plan::Step& step);

int64_t length(std::span<const plan::Step> steps) {
  int64_t sum = 0;
  for (const plan::Step& step : steps) sum += length(step);
  return sum;
}

int64_t length(const plan::Step& step) {
  if (const auto* loop = std::get_if<plan::Loop>(&step.action)) return 1 + length(loop->body);
  const auto* branch = std::get_if<plan::Branch>(&step.action);
  return branch != nullptr ? 1 + length(branch->then_steps) + length(branch->else_steps) : 1;
}

std::string size(const ir::Dim& dim) { return frame_size(dim); }

std::vector<std::string> source_nodes(const plan::Call& call) {
  std::vector<std::string> names;
  const auto add = [&](const ir::Node& node) {
    if (!node.origin.empty() && std::ranges::find(names, node.origin) == names.end())
      names.push_back(node.origin);
  };
  for (const ir::Node* node : call.nodes) add(*node);
  if (names.empty()) add(*call.results[0].node);
  return names;
}

}  // namespace

class BodyWriter {
 public:
  BodyWriter(const plan::Plan& plan, FunctionCode& function, Bodies& all)
      : plan_(plan),
        function_(function),
        library_(all.library_),
        part_files_(all.part_files_),
        pool_(all.pool_),
        callees_(all.callees_) {}

  // Fills in the function's sizes and steps, and gives its definition.
  std::string write(std::string_view linkage) {
    write(plan_.steps);
    record_buffers();
    function_.arena_bytes = plan_.arena_bytes;
    std::string text;
    for (size_t i = 0; i < parts_.size(); ++i)
      text += "\n" + define("MLPK_OUT_OF_LINE", part_name(i), parts_[i]);
    return fmt::format("{}\n/* {} */\n{}", text, c_comment_text(function_.name),
                       define(linkage, function_.body, current_));
  }

 private:
  // The inside of a C function.
  struct Statements {
    std::string text;
    size_t depth = 0;
    bool uses_table = false;  // of kernels
    bool calls_functions = false;
    KernelNames kernels;
  };

  std::string define(std::string_view linkage, const std::string& name, const Statements& statements) const {
    const std::string locals =
        statements.uses_table ? fmt::format(
                                    "  mlpk_kernel* const* const kernels = kernel_table[frame->variant];\n"
                                    "  const int64_t scratch_bytes = {};\n",
                                    function_.scratch_bytes)
                              : "  (void)frame;\n";
    return fmt::format("{} int {}(const mlpk_frame* frame) {{\n{}{}  return MLPK_OK;\n}}\n", linkage, name,
                       locals, statements.text);
  }

  std::string part_name(size_t number) const {
    return fmt::format("mlpk_part_{}_of_{}", number, function_.body);
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... arguments) {
    current_.text +=
        std::string(2 * current_.depth, ' ') + fmt::format(format, std::forward<Args>(arguments)...) + "\n";
  }

  // A pointer to bytes.
  std::string address(const View& view) {
    const Buffer& buffer = plan_.buffers[view.buffer];
    std::string base = "frame->arena";
    ir::Dim offset = view.offset * byte_size(buffer.dtype);
    switch (buffer.kind) {
      case Buffer::Kind::Input:
        base = fmt::format("(const uint8_t*)frame->inputs[{}]", buffer.position);
        break;
      case Buffer::Kind::Output: base = fmt::format("(uint8_t*)frame->outputs[{}]", buffer.position); break;
      case Buffer::Kind::Arena: offset = offset + buffer.position; break;
      case Buffer::Kind::Constant:
        base = "frame->weights";
        if (!pooled_.contains(view.buffer)) pooled_[view.buffer] = pool_.add(buffer.constant);
        offset = offset + pooled_[view.buffer];
        break;
    }
    if (offset == 0) return base;
    return offset.is_constant() ? fmt::format("{} + {}", base, size(offset))
                                : fmt::format("{} + ({})", base, size(offset));
  }

  std::string scalar(const plan::Scalar& value) {
    const View* view = std::get_if<View>(&value);
    if (view == nullptr) return size(std::get<ir::Dim>(value));
    return fmt::format("*(const {}*)({})", info(plan_.buffers[view->buffer].dtype).c_type, address(*view));
  }

  void write(const plan::Steps& steps) {
    if (length(steps) <= kLongestList) {
      write_each(steps);
      return;
    }
    for (std::span rest(steps); !rest.empty();) {
      size_t count = 0;
      for (int64_t sum = 0; count < rest.size() && sum < kPartSteps; ++count) sum += length(rest[count]);
      Statements outer = std::exchange(current_, {});
      write_each(rest.first(count));
      add_part(std::exchange(current_, std::move(outer)));
      rest = rest.subspan(count);
    }
  }

  void add_part(Statements part) {
    current_.calls_functions = true;
    if (part.uses_table && !part.calls_functions) {
      current_.uses_table = true;
      line("  MLPK_RUN_PART({});", part_files_.add(part.text, part.kernels));
    } else {
      line("  MLPK_RUN_PART({}(frame));", part_name(parts_.size()));
      parts_.push_back(std::move(part));
    }
  }

  void write_each(std::span<const plan::Step> steps) {
    ++current_.depth;
    for (const plan::Step& step : steps) {
      tick();
      std::visit([&](const auto& action) { write(action); }, step.action);
    }
    --current_.depth;
  }

  // Lifetimes count each of the plan's steps and each loop's end. The profile hook counts only calls.
  void tick() { calls_before_.push_back(std::ssize(function_.steps)); }

  void record_buffers() {
    tick();
    const std::vector<plan::Lifetime> lives = plan::lifetimes(plan_);
    for (size_t i = 0; i < lives.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind != Buffer::Kind::Arena || buffer.bytes == 0 || lives[i].first < 0) continue;
      if (inner_arenas_.contains(static_cast<int>(i))) continue;
      const int64_t first = calls_before_.at(lives[i].first);
      const int64_t last = calls_before_.at(lives[i].last + 1) - 1;
      if (first <= last) function_.buffers.push_back({buffer.position, buffer.bytes, first, last});
    }
  }

  void write(const plan::Require& require) {
    line("if ({} < 0) return MLPK_ERROR_SHAPE;", size(require.value));
  }

  void write(const plan::Bind& bind) {
    const ir::Symbol& symbol = bind.symbol;
    line("frame->dims[{}] = {};", symbol.id, scalar(bind.value));
    line("if (frame->dims[{0}] < {1} || frame->dims[{0}] > {2}) return MLPK_ERROR_BOUND;", symbol.id,
         size(symbol.min), symbol.max);
  }

  void write(const plan::Call& call) {
    const std::vector<std::string> nodes = source_nodes(call);
    std::string sources;
    for (const std::string& node : nodes) sources += (sources.empty() ? "" : ", ") + node;
    const KernelUse use =
        memo_.use_for(call, [&] { return library_.add(call, function_.signature.symbols, sources); });

    const int64_t weights_before = pool_.size();
    std::string arguments;
    for (const auto& argument : use.arguments) {
      arguments += ", ";
      if (!argument) {
        arguments += "NULL";
      } else {
        arguments += argument->name.empty() ? address(argument->view)
                                            : fmt::format("frame->weights + {}", pool_.add(argument->data));
      }
    }
    if (!sources.empty()) line("/* {} */", c_comment_text(sources));
    line("MLPK_RUN({}, {}, {}{});", function_.steps.size(), use.name, use.shared ? size(use.work) : "0",
         arguments.empty() ? ", NULL" : arguments);
    current_.uses_table = true;
    current_.kernels.emplace(use.number, use.name);
    function_.scratch_bytes = std::max(function_.scratch_bytes, use.scratch_bytes);
    function_.steps.push_back({use.name, nodes, use.work.upper(), pool_.size() - weights_before,
                               arena_bytes(call) + use.scratch_bytes, use.scratch_bytes,
                               to_string(call.results[0].type()), within_});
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

  void write(const plan::Invoke& invoke) {
    const ir::Node& node = *invoke.node;
    const ir::Function& function = *node.as<ir::Call>()->callee;
    FunctionCode& callee = callees_.at(&function);
    CallSite site{.node = node, .workspace = address(invoke.workspace), .step = function_.steps.size()};
    for (const View& view : invoke.inputs) site.inputs.push_back(address(view));
    for (const View& view : invoke.outputs) site.outputs.push_back(address(view));

    std::string statements;
    if (function.has_body()) {
      statements = internal_call(site, callee.body);
      take_steps(callee, node.origin, invoke.workspace.buffer);
    } else {
      const bool is_import = function.convention == ir::Convention::Packed;
      statements = is_import ? import_call(site, *callee.imports.begin()) : extern_call(site, callee.body);
      function_.steps.push_back({.kernel = is_import ? "import" : callee.body,
                                 .nodes = {node.origin.empty() ? full_name(function) : node.origin},
                                 .memory_bytes = function.workspace_bytes,
                                 .result = node.types.empty() ? "" : to_string(node.types[0]),
                                 .within = within_,
                                 .callee = full_name(function)});
    }
    current_.calls_functions = true;
    function_.imports.insert(callee.imports.begin(), callee.imports.end());

    line("{{ /* {} */", c_comment_text(full_name(function)));
    for (size_t start = 0, end = 0; start < statements.size(); start = end + 1) {
      end = statements.find('\n', start);
      line("  {}", statements.substr(start, end - start));
    }
    line("}}");
  }

  // A callee's steps are numbered among its caller's, and its buffers lie within one of the caller's.
  void take_steps(FunctionCode& callee, const std::string& origin, int arena) {
    const int64_t first = std::ssize(function_.steps);
    for (StepInfo& inner : callee.steps) {
      StepInfo& step = function_.steps.emplace_back(inner);
      inner.weight_bytes = 0;
      if (step.callee.empty()) step.callee = callee.name;
      if (step.within.empty()) step.within = within_;
      for (std::string& name : step.nodes) {
        if (!origin.empty()) name = fmt::format("{}/{}", origin, name);
      }
    }
    for (const Residence& buffer : callee.buffers) {
      function_.buffers.push_back({plan_.buffers[arena].position + buffer.offset, buffer.bytes,
                                   first + buffer.first, first + buffer.last});
    }
    inner_arenas_.insert(arena);
    function_.scratch_bytes = std::max(function_.scratch_bytes, callee.scratch_bytes);
  }

  void write(const plan::Branch& branch) {
    const std::string outer = std::exchange(within_, "branch");
    line("if ({}) {{", scalar(branch.condition));
    write(branch.then_steps);
    line("}} else {{");
    write(branch.else_steps);
    line("}}");
    within_ = outer;
  }

  void write(const plan::Loop& loop) {
    const std::string trip = fmt::format("trip{}", current_.depth);
    const std::string more = fmt::format("more{}", current_.depth);
    const std::string counter = fmt::format("*(int64_t*)({})", address(loop.counter));
    line("{{");
    ++current_.depth;
    line("int64_t {} = 0;", trip);
    line("for (int {0} = {1}; {0} && {2} < {3}; ++{2}) {{", more, scalar(loop.first_condition), trip,
         scalar(loop.trips));
    if (!loop.stacked.empty()) line("  if ({} >= {}) return MLPK_ERROR_BOUND;", trip, size(loop.capacity));
    line("  if (mlpk_is_stopped(frame)) return MLPK_ERROR_STOPPED;");
    line("  {} = {};", counter, trip);
    const std::string outer = std::exchange(within_, "loop");
    write(loop.body);
    within_ = outer;
    tick();
    line("  {} = {};", more, scalar(loop.next_condition));
    for (const auto& [from, to, bytes] : loop.stacked) {
      if (bytes != 0)
        line("  MLPK_COPY({0} + {1} * ({2}), {3}, (size_t)({2}));", address(to), trip, size(bytes),
             address(from));
    }
    for (const auto& [from, to, bytes] : loop.carried) {
      if (bytes != 0) line("  MLPK_COPY({}, {}, (size_t)({}));", address(to), address(from), size(bytes));
    }
    line("}}");
    line("{} = {};", counter, trip);
    for (const auto& [from, to, bytes] : loop.stacked) {
      if (bytes * loop.capacity == 0) continue;
      line("if ({1} < {3}) MLPK_FILL({0} + {1} * ({2}), 0, (size_t)(({3} - {1}) * ({2})));", address(to),
           trip, size(bytes), size(loop.capacity));
    }
    --current_.depth;
    line("}}");
  }

  const plan::Plan& plan_;
  FunctionCode& function_;
  KernelLibrary& library_;
  KernelMemo memo_;
  PartFiles& part_files_;
  plan::ConstantPool& pool_;
  std::map<const ir::Function*, FunctionCode>& callees_;
  std::set<int> inner_arenas_;               // buffers
  std::map<int, int64_t> pooled_;            // offsets, by buffer
  std::vector<int64_t> calls_before_ = {0};  // by the time of plan::Lifetime, which starts at 1
  std::string within_;
  Statements current_;
  std::vector<Statements> parts_;  // those that stay in this file, each after those that it calls
};

Bodies::Bodies(std::string prefix, const target::Target& target, kernels::Choices choices)
    : prefix_(std::move(prefix)),
      library_(prefix_, target, choices),
      part_files_(prefix_, target),
      pool_(target.alignment, choices.model_bytes) {}

void Bodies::define(const ir::Function& function, const plan::Plan& plan) {
  FunctionCode code{.name = function.name, .signature = function.signature()};
  if (function.convention == ir::Convention::Typed) {
    code.body = fmt::format("{}_body_{}", prefix_, code_.functions.size());
    definitions_ += BodyWriter(plan, code, *this).write("MLPK_HIDDEN");
    code_.functions.push_back(std::move(code));
  } else {
    code.body = fmt::format("mlpk_internal_{}_{}", c_word(function.name), callees_.size());
    definitions_ += BodyWriter(plan, code, *this).write("MLPK_OUT_OF_LINE");
    callees_[&function] = std::move(code);
  }
}

void Bodies::declare(const ir::Function& function) {
  FunctionCode& code = callees_[&function] = {.name = function.name, .signature = function.signature()};
  if (function.convention == ir::Convention::Packed) {
    code.package = function.package;
    code_.imports.push_back(code);
    code.imports = {static_cast<int>(code_.imports.size()) - 1};
  } else {
    code.body = prefix_ + "_" + function.symbol;
    code_.externs[code.body] = extern_prototype(function, code.body);
  }
}

TargetCode Bodies::finish() && {
  std::string head = fmt::format(
      "/* The order in which the functions of {} run their kernels, and on which memory.\n"
      "   SPDX-License-Identifier: 0BSD */\n#include \"mlpk_call.h\"\n#include \"mlpk_integer.h\"\n{}\n",
      prefix_, code_.imports.empty() ? "" : "#include \"mlpk_import.h\"\n");
  for (const auto& [symbol, prototype] : code_.externs) head += fmt::format("MLPK_HIDDEN {};\n\n", prototype);

  code_.sources = library_.sources();
  add_prelude_headers(head, code_.sources);
  code_.sources.push_back(
      {prefix_ + "_bodies.c", head + library_.table() + part_files_.declarations() + definitions_});
  for (SourceFile& file : part_files_.sources()) code_.sources.push_back(std::move(file));
  for (const auto& [offset, data] : pool_.entries()) code_.weights.pieces.push_back({offset, data});
  code_.weights.size = pool_.size();
  return std::move(code_);
}

}  // namespace mlpk::emit
